"""Counts what one role sends, receives and waits for."""

import math
import operator
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from quidpro.arrays import Bools, Ints
from quidpro.wire.frames import Field

# The columns of metrics.csv that count what was sent to peers. Each kind has a `messages_<kind>` too.
MESSAGES, PAYLOAD_BYTES = "messages", "payload_bytes"


@dataclass(slots=True)
class Counts:
    """A row of traffic.csv."""

    messages: int = 0
    delivered: int = 0
    dropped: int = 0
    frames: int = 0
    bytes: int = 0
    # Whole numbers, or NaN if a part went uncounted, so that no sum of them passes for complete.
    payload_bytes: float = 0
    empty_frames: float = 0
    seal_bytes: float = 0

    def fields(self) -> dict[str, int | None]:
        """With None for what went uncounted."""
        return dict(zip(COUNT_NAMES, map(known, _counts(self)), strict=True))

    @classmethod
    def from_fields(cls, stored: Mapping[str, Any]) -> Counts:
        counts: list[Any] = [math.nan if stored.get(name) is None else stored[name] for name in COUNT_NAMES]
        return cls(*counts)

    # Spelt out, since it runs for every link in every epoch.
    def add(self, other: Counts) -> None:
        self.messages += other.messages
        self.delivered += other.delivered
        self.dropped += other.dropped
        self.frames += other.frames
        self.bytes += other.bytes
        self.payload_bytes += other.payload_bytes
        self.empty_frames += other.empty_frames
        self.seal_bytes += other.seal_bytes

    def __sub__(self, other: Counts) -> Counts:
        return Counts(*map(operator.sub, _counts(self), _counts(other), strict=True))


COUNT_NAMES = tuple(count.name for count in fields(Counts))
_counts = operator.attrgetter(*COUNT_NAMES)

# Counts by sender, receiver and kind.
Traffic = defaultdict[tuple[str, str, str], Counts]


def no_traffic() -> Traffic:
    return defaultdict(Counts)


def known(count: float) -> int | None:
    return None if math.isnan(count) else int(count)


class FilledSlots:
    """Which slots held a message in each round of an epoch. They are summed at its end, which is cheaper."""

    def __init__(self) -> None:
        self._masks: defaultdict[tuple[str, tuple[str, ...], Field, tuple[int, ...]], list[Bools]]
        self._masks = defaultdict(list)

    def add(self, kind: str, peers: tuple[str, ...], message: Field, mask: Bools) -> None:
        """`mask` is [peer, *slots], or [1, *slots] if it holds for all peers."""
        self._masks[kind, peers, message, mask.shape].append(mask)

    def sums(self) -> Iterator[tuple[str, tuple[str, ...], int, Ints]]:
        """For rounds that are alike: their kind and peers, a message's bytes, and messages [peer, seed]."""
        for (kind, peers, message, shape), masks in self._masks.items():
            # A mask ends with [seed, episode], unless it is [peer, seed].
            axes = (0, *range(2, len(shape) - 1), -1) if len(shape) > 2 else 0
            messages = np.array(masks).sum(axis=axes)
            yield kind, peers, message.nbytes, messages.repeat(len(peers), 0) if shape[0] == 1 else messages


@dataclass
class Meter:
    """One role's readings for one epoch."""

    traffic: Traffic = field(default_factory=no_traffic)
    # For senders that may not count for themselves: [messages or their bytes, seed], by link and kind.
    by_seed: dict[tuple[str, str, str], Ints] = field(default_factory=dict)
    # The seconds spent waiting in each round, by kind.
    waits: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    # A line of JSON for each traced message.
    trace: list[str] = field(default_factory=list)
