"""Counts what one role sends, receives and waits for."""

from collections import defaultdict
from dataclasses import dataclass, field

from quidpro.v1 import control_pb2 as pb

COUNT_NAMES = ("messages", "delivered", "dropped", "frames", "bytes")


@dataclass(slots=True)
class Counts:
    """A row of traffic.csv."""

    messages: int = 0
    delivered: int = 0
    dropped: int = 0
    frames: int = 0
    bytes: int = 0

    def fields(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in COUNT_NAMES}

    def add(self, other: "Counts | pb.Traffic") -> None:
        self.messages += other.messages
        self.delivered += other.delivered
        self.dropped += other.dropped
        self.frames += other.frames
        self.bytes += other.bytes


# Counts by sender, receiver and kind.
Traffic = defaultdict[tuple[str, str, str], Counts]


def no_traffic() -> Traffic:
    return defaultdict(Counts)


@dataclass
class Meter:
    """One role's readings for one epoch."""

    traffic: Traffic = field(default_factory=no_traffic)
    # The seconds spent waiting in each round, by kind.
    waits: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    # A line of JSON for each traced message.
    trace: list[str] = field(default_factory=list)
