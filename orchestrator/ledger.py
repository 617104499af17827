"""Joins the workers' reports into whole epochs."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from orchestrator.casting import Part
from quidpro.arrays import Figures, Floats, ratio
from quidpro.meter import Traffic, no_traffic
from quidpro.trace import in_order
from quidpro.v1 import control_pb2 as pb


@dataclass(frozen=True)
class Epoch:
    number: int
    figures: Figures
    traffic: Traffic
    # The seconds of every round, by role and kind.
    waits: dict[tuple[str, str], Floats]
    trace: list[str]


class Ledger:
    def __init__(self, parts: Mapping[str, Part], seeds: int, settled: int) -> None:
        # The last epoch that every worker has reported.
        self.settled = settled
        self._parts, self._seeds = parts, seeds
        self._reports: defaultdict[int, dict[str, pb.Report]] = defaultdict(dict)

    def add(self, worker: str, report: pb.Report) -> None:
        self._reports[report.epoch][worker] = report

    def settle(self) -> Epoch | None:
        """The next epoch, once it is whole."""
        if len(self._reports[self.settled + 1]) < len(self._parts):
            return None
        self.settled += 1
        arrived = self._reports.pop(self.settled)
        # In the order of the roles, not of arrival: it decides the rounding of a mean.
        reports = {worker: arrived[worker] for worker in self._parts}
        trace = in_order([line for report in reports.values() for line in report.trace])
        return Epoch(self.settled, self._figures(reports), _traffic(reports), _waits(reports), trace)

    def _figures(self, reports: Mapping[str, pb.Report]) -> Figures:
        names = list(dict.fromkeys(figure.name for report in reports.values() for figure in report.figures))
        rows = {name: row for row, name in enumerate(names)}
        sums, counts = np.zeros((2, len(names), self._seeds))
        for worker, report in reports.items():
            if report.figures:
                values = np.array([figure.values[:] for figure in report.figures])
                places, seeds = [rows[figure.name] for figure in report.figures], self._parts[worker].seeds
                np.add.at(sums[:, seeds], places, np.where(np.isnan(values), 0, values))
                np.add.at(counts[:, seeds], places, ~np.isnan(values))
        means = ratio(sums, counts)
        return {name: sums[row] if is_count(name) else means[row] for name, row in rows.items()}


def is_count(figure: str) -> bool:
    return figure == "messages" or figure.startswith("messages_")


def _waits(reports: Mapping[str, pb.Report]) -> dict[tuple[str, str], Floats]:
    packed: defaultdict[tuple[str, str], bytes] = defaultdict(bytes)
    for report in reports.values():
        for waits in report.waits:
            packed[waits.role, waits.kind] += waits.seconds
    return {key: np.frombuffer(seconds, "<f4") for key, seconds in packed.items()}


def _traffic(reports: Mapping[str, pb.Report]) -> Traffic:
    traffic = no_traffic()
    for report in reports.values():
        for row in report.traffic:
            counts = traffic[row.sender, row.receiver, row.kind]
            # Only shares of the seeds count a link's frames twice, and theirs stand for the same frames.
            frames = max(counts.frames, row.frames)
            counts.add(row)
            counts.frames = frames
    return traffic
