"""Numbers and authenticates the frames of links that pass through a broker, which anyone may write to.

A publish is a seal for each of its receivers, in their order, and then the frame. A seal is the low
byte of the frame's number on that link, and a keyed BLAKE2 hash of the sender, the whole number and
the frame. Only the two ends of a link hold its key, so no third member can forge one either.
"""

import hashlib
import hmac
from collections import deque
from collections.abc import Sequence

SEAL_BYTES = 8


class SealedLink:
    """One end of a link."""

    def __init__(self, role: str, peer: str, key: str) -> None:
        self._outgoing, self._incoming = _keyed(key, role), _keyed(key, peer)
        self._sent = self._opened = 0
        self._early: dict[int, tuple[bytes, int]] = {}
        # For each frame that has been opened, the bytes of all the seals that came with it.
        self.seal_bytes: deque[int] = deque()

    def seal(self, digest: bytes) -> bytes:
        self._sent += 1
        return _seal(self._outgoing, self._sent - 1, digest)

    def open(self, publish: bytes, place: int = 0, receivers: int = 1) -> list[bytes]:
        """The frames that are due now, in their order. A forgery, a replay or a duplicate gives none.

        MQTT keeps only each topic in order, so a frame may have to wait for an earlier one.
        """
        seal, frame = (
            publish[place * SEAL_BYTES : (place + 1) * SEAL_BYTES],
            publish[receivers * SEAL_BYTES :],
        )
        if not frame:
            return []
        # Lock step keeps a sender far less than 256 frames ahead.
        number = self._opened + (seal[0] - self._opened) % 256
        if hmac.compare_digest(seal, _seal(self._incoming, number, _digest(frame))):
            self._early[number] = frame, receivers * SEAL_BYTES
        due = []
        while self._opened in self._early:
            frame, seal_bytes = self._early.pop(self._opened)
            due.append(frame)
            self.seal_bytes.append(seal_bytes)
            self._opened += 1
        return due


def sealed(links: Sequence[SealedLink], frame: bytes) -> bytes:
    """The publish that takes a frame over all of the links."""
    digest = _digest(frame)
    return b"".join([*(link.seal(digest) for link in links), frame])


def _digest(frame: bytes) -> bytes:
    return hashlib.sha256(frame).digest()


def _keyed(key: str, sender: str) -> hashlib.blake2s:
    return hashlib.blake2s(
        key=hmac.digest(key.encode(), sender.encode(), "sha256"), digest_size=SEAL_BYTES - 1
    )


def _seal(keyed: hashlib.blake2s, number: int, digest: bytes) -> bytes:
    counter, tag = number.to_bytes(8, "little"), keyed.copy()
    tag.update(counter + digest)
    return counter[:1] + tag.digest()
