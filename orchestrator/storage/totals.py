"""What a run has cost so far."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from orchestrator.storage.epoch import Epoch
from orchestrator.storage.schemas import StoredTotals, checked
from quidpro.arrays import Ints
from quidpro.exchange.meter import Counts, Traffic, known, no_traffic
from quidpro.plan import ENV
from quidpro.v1 import control_pb2 as pb

# Upper bounds in seconds of the bins for round times: 1 µs to 1,000 s in steps of 4.9%.
_BOUNDS = np.logspace(-6, 3, 9 * 48 + 1)
# The fields that JSON holds as they are. Older runs lack some.
_PLAIN = (
    "epoch",
    "train_seconds",
    "first_epoch_seconds",
    "checkpoint_seconds",
    "measured_with",
    "recoveries",
    "edits",
)


def _no_rounds() -> Ints:
    return np.zeros(len(_BOUNDS), int)


def is_env_link(sender: str, receiver: str) -> bool:
    """Whether a connection carries the game's frames: one end is `env` or, under MQTT, `broker:env`."""
    return any(end.rpartition(":")[2] == ENV for end in (sender, receiver))


@dataclass
class Totals:
    """Stored with every checkpoint, so that a resumed run counts on from there."""

    epoch: int = 0
    train_seconds: float = 0
    # The part of them that the first epoch took, in which processes warm up. Older runs did not note it.
    first_epoch_seconds: float | None = None
    checkpoint_seconds: float = 0
    # Those that have carried an epoch. A resumed run may have used several.
    transports: set[str] = field(default_factory=set)
    # The `launcher`, `transport`, `tls` and `blas` of the run, anew `from_epoch` wherever one changed.
    measured_with: list[dict[str, Any]] = field(default_factory=list)
    recoveries: list[dict[str, Any]] = field(default_factory=list)
    # Each time that the run went on with edited code: the `files`, and after which `epoch`.
    edits: list[dict[str, Any]] = field(default_factory=list)
    traffic: Traffic = field(default_factory=no_traffic)
    # The traffic of finished epochs that a recovery has undone.
    lost_traffic: Traffic = field(default_factory=no_traffic)
    # By sender and receiver.
    socket_bytes: Counter[tuple[str, str]] = field(default_factory=Counter)
    # For the same connections. NaN where a part went uncounted.
    segments: dict[tuple[str, str], float] = field(default_factory=dict)
    wait_seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    # A histogram of round times for each kind.
    rounds: defaultdict[str, Ints] = field(default_factory=lambda: defaultdict(_no_rounds))

    def add(self, epoch: Epoch, conditions: dict[str, Any]) -> None:
        self.epoch = epoch.number
        if epoch.number == 1:
            self.first_epoch_seconds = self.train_seconds
        self.transports.add(conditions["transport"])
        if not (self.measured_with and conditions.items() <= self.measured_with[-1].items()):
            self.measured_with.append({"from_epoch": epoch.number, **conditions})
        for link, counts in epoch.traffic.items():
            self.traffic[link].add(counts)
        for (role, kind), seconds in epoch.waits.items():
            self.wait_seconds[role] += float(seconds.sum())
            np.add.at(self.rounds[kind], _BOUNDS[:-1].searchsorted(seconds), 1)

    def count_sockets(self, start: Totals, readings: Iterable[pb.SocketBytes]) -> None:
        """Takes the readings of connections that were opened after `start`."""
        self.socket_bytes, self.segments = start.socket_bytes.copy(), start.segments.copy()
        for row in readings:
            link = row.sender, row.receiver
            self.socket_bytes[link] += row.bytes
            segments = row.segments if row.HasField("segments") else math.nan
            self.segments[link] = self.segments.get(link, 0) + segments

    def sockets(self) -> list[tuple[str, str, int, int | None]]:
        """Each connection's sender, receiver, bytes and segments."""
        return [(*link, sent, known(self.segments[link])) for link, sent in sorted(self.socket_bytes.items())]

    def record_lost(self, later: Totals) -> None:
        """Counts as lost the traffic that a later state of the same run had sent beyond this one."""
        self.recoveries = later.recoveries
        self.edits = [edit | {"epoch": min(edit["epoch"], self.epoch)} for edit in later.edits if self.epoch]
        self.lost_traffic = later.lost_traffic
        for link, counts in later.traffic.items():
            lost = counts - self.traffic.get(link, Counts())
            if any(lost.fields().values()):
                self.lost_traffic[link].add(lost)

    def round_seconds(self, quantile: float, *kinds: str) -> float:
        """A quantile of the time that rounds of the given kinds took, to within 2.5%."""
        cumulative = np.sum([self.rounds[kind] for kind in kinds], axis=0).cumsum()
        return float(_BOUNDS[cumulative.searchsorted(quantile * cumulative[-1])] / 10 ** (1 / 96))

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _PLAIN} | {
            "transports": sorted(self.transports),
            "traffic": [[*link, counts.fields()] for link, counts in self.traffic.items()],
            "lost_traffic": [[*link, counts.fields()] for link, counts in self.lost_traffic.items()],
            "socket_bytes": self.sockets(),
            "wait_seconds": self.wait_seconds,
            "rounds": {kind: histogram.tolist() for kind, histogram in self.rounds.items()},
        }

    @classmethod
    def from_json(cls, record: object) -> Totals:
        """Raises `ValueError` for a damaged record."""
        stored = checked(record, StoredTotals)
        totals = cls(**{name: stored[name] for name in _PLAIN if name in stored})
        totals.transports = stored["transports"]
        for name in ("traffic", "lost_traffic"):
            getattr(totals, name).update(
                {tuple(link): Counts.from_fields(counts) for *link, counts in stored[name]}
            )
        for sender, receiver, sent, *more in stored["socket_bytes"]:
            # Release 0.1.0 counted no segments.
            (segments,) = more or [None]
            totals.socket_bytes[sender, receiver] = sent
            totals.segments[sender, receiver] = math.nan if segments is None else segments
        totals.wait_seconds.update(stored["wait_seconds"])
        totals.rounds.update({kind: np.array(histogram) for kind, histogram in stored["rounds"].items()})
        return totals
