"""Joins the workers' reports into whole epochs."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from orchestrator.runtime.link_counts import join_traffic, unreported_counts
from orchestrator.runtime.placement import Shard
from orchestrator.storage.epoch import Epoch, is_count
from quidpro.arrays import Figures, Floats, ratio
from quidpro.exchange.trace import in_order
from quidpro.plan import ENV, Plan
from quidpro.v1 import control_pb2 as pb

# Goes before the name of a figure of the agents, if the game logs that name too.
AGENTS_PREFIX = "agents_"


def join_reports(reports: Mapping[str, pb.Report], shards: Mapping[str, Shard], plan: Plan) -> Epoch:
    """`reports` are in the order of the workers, not of arrival: it decides the rounding of a mean."""
    (number,) = {report.epoch for report in reports.values()}
    trace = in_order([line for report in reports.values() for line in report.trace])
    figures, traffic = _figures(reports, shards, plan.run.seeds), join_traffic(reports, shards)
    for name, counts in unreported_counts(reports, shards, traffic, plan):
        figures[name] = figures.get(name, 0) + counts
    return Epoch(number, figures, traffic, _waits(reports), trace)


def _figures(reports: Mapping[str, pb.Report], shards: Mapping[str, Shard], seeds: int) -> Figures:
    columns = columns_of(reports, shards)
    names = list(dict.fromkeys(name for own in columns.values() for name in own))
    rows = {name: row for row, name in enumerate(names)}
    sums, counts = np.zeros((2, len(names), seeds))
    for worker, report in reports.items():
        if report.figures:
            values = np.array([figure.values[:] for figure in report.figures])
            places, share = [rows[name] for name in columns[worker]], shards[worker].seeds
            np.add.at(sums[:, share], places, np.where(np.isnan(values), 0, values))
            np.add.at(counts[:, share], places, ~np.isnan(values))
    means = ratio(sums, counts)
    return {name: sums[row] if is_count(name) else means[row] for name, row in rows.items()}


def columns_of(reports: Mapping[str, pb.Report], shards: Mapping[str, Shard]) -> dict[str, list[str]]:
    """The column of each of a worker's figures."""
    logged = {
        worker: [(figure.name, (figure.role or shards[worker].roles[0]) == ENV) for figure in report.figures]
        for worker, report in reports.items()
    }
    taken = {name for own in logged.values() for name, of_game in own if of_game and not is_count(name)}
    return {
        worker: [AGENTS_PREFIX + name if name in taken and not of_game else name for name, of_game in own]
        for worker, own in logged.items()
    }


def _waits(reports: Mapping[str, pb.Report]) -> dict[tuple[str, str], Floats]:
    packed: defaultdict[tuple[str, str], bytes] = defaultdict(bytes)
    for report in reports.values():
        for waits in report.waits:
            packed[waits.role, waits.kind] += waits.seconds
    return {key: np.frombuffer(seconds, "<f4") for key, seconds in packed.items()}
