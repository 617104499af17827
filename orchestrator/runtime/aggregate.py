"""Joins the workers' reports into whole epochs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from orchestrator.runtime.placement import Shard
from orchestrator.storage.epoch import Epoch, is_count
from quidpro.arrays import Figures, Floats, ratio
from quidpro.exchange.meter import Traffic, no_traffic
from quidpro.exchange.trace import in_order
from quidpro.plan import ENV
from quidpro.v1 import control_pb2 as pb
from quidpro.wire.frames import ENV_KINDS

# Goes before the name of a figure of the agents, if the game logs that name too.
AGENTS_PREFIX = "agents_"


def join_reports(reports: Mapping[str, pb.Report], shards: Mapping[str, Shard], seeds: int) -> Epoch:
    """`reports` are in the order of the workers, not of arrival: it decides the rounding of a mean."""
    (number,) = {report.epoch for report in reports.values()}
    trace = in_order([line for report in reports.values() for line in report.trace])
    figures, traffic = _figures(reports, shards, seeds), _traffic(reports)
    for name, counts in _unreported_messages(reports, shards, traffic, seeds):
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


def _unreported_messages(
    reports: Mapping[str, pb.Report], shards: Mapping[str, Shard], traffic: Traffic, seeds: int
) -> Iterator[tuple[str, Floats]]:
    """What to add to the columns of messages for the workers that left them out. NaN where nobody knows."""
    senders = {worker: report for worker, report in reports.items() if shards[worker].roles != (ENV,)}
    for worker, report in senders.items():
        logged = {figure.name for figure in report.figures if is_count(figure.name)}
        if "messages" in logged and len(logged) > 1:
            continue
        sent = {"messages": 0}
        for (sender, _, kind), counts in traffic.items():
            if sender in shards[worker].roles and kind not in ENV_KINDS:
                for name in ("messages", f"messages_{kind}"):
                    sent[name] = sent.get(name, 0) + counts.messages
        # What passes between two workers that report no traffic is counted by neither.
        unseen = not report.traffic and sum(not other.traffic for other in senders.values()) > 1
        for name in sent.keys() - logged:
            # Traffic is a total over the seeds, which cannot be shared out among several.
            known = not unseen and (seeds == 1 or not sent[name])
            yield name, np.full(seeds, sent[name] if known else np.nan)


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
            # Shares of the seeds, or both ends of a link, may count the same frames.
            frames, size = max(counts.frames, row.frames), max(counts.bytes, row.bytes)
            counts.add(row)
            counts.frames, counts.bytes = frames, size
    # Where only one end counts, as with the server or someone else's program, its count stands for both.
    for counts in traffic.values():
        if arrived := counts.delivered + counts.dropped:
            counts.messages = counts.messages or arrived
        else:
            counts.delivered = counts.messages
    return traffic
