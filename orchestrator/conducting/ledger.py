"""Joins the workers' reports into whole epochs."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from orchestrator.conducting.casting import Part
from orchestrator.folder.epoch import Epoch, is_count
from quidpro.arrays import Figures, Floats, ratio
from quidpro.meter import Traffic, no_traffic
from quidpro.trace import in_order
from quidpro.v1 import control_pb2 as pb


def join_reports(reports: Mapping[str, pb.Report], parts: Mapping[str, Part], seeds: int) -> Epoch:
    """`reports` are in the order of the workers, not of arrival: it decides the rounding of a mean."""
    (number,) = {report.epoch for report in reports.values()}
    trace = in_order([line for report in reports.values() for line in report.trace])
    return Epoch(number, _figures(reports, parts, seeds), _traffic(reports), _waits(reports), trace)


def _figures(reports: Mapping[str, pb.Report], parts: Mapping[str, Part], seeds: int) -> Figures:
    names = list(dict.fromkeys(figure.name for report in reports.values() for figure in report.figures))
    rows = {name: row for row, name in enumerate(names)}
    sums, counts = np.zeros((2, len(names), seeds))
    for worker, report in reports.items():
        if report.figures:
            values = np.array([figure.values[:] for figure in report.figures])
            places, share = [rows[figure.name] for figure in report.figures], parts[worker].seeds
            np.add.at(sums[:, share], places, np.where(np.isnan(values), 0, values))
            np.add.at(counts[:, share], places, ~np.isnan(values))
    means = ratio(sums, counts)
    return {name: sums[row] if is_count(name) else means[row] for name, row in rows.items()}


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
