"""Joins what the two ends of each link have counted. Someone else's program may count little or nothing."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from orchestrator.runtime.placement import Shard
from quidpro.arrays import Floats
from quidpro.exchange.meter import MESSAGES, PAYLOAD_BYTES, Counts, Traffic, no_traffic
from quidpro.plan import ENV, Plan
from quidpro.v1 import control_pb2 as pb
from quidpro.wire.frames import ENV_KINDS

_Link = tuple[str, str, str]


def join_traffic(reports: Mapping[str, pb.Report], shards: Mapping[str, Shard]) -> Traffic:
    traffic = no_traffic()
    # By link, and by the share of the seeds that it carries.
    payloads: defaultdict[_Link, dict[int, int]] = defaultdict(dict)
    # The links for which an end has counted these.
    counted: dict[str, set[_Link]] = {"empty_frames": set(), "seal_bytes": set()}
    for worker, report in reports.items():
        share = shards[worker].seeds.start
        for row in report.traffic:
            counts = traffic[link := (row.sender, row.receiver, row.kind)]
            counts.messages += row.messages
            counts.delivered += row.delivered
            counts.dropped += row.dropped
            # Shares of the seeds, or both ends of a link, may count the same frames.
            if row.frames:
                counts.frames, counts.bytes = max(counts.frames, row.frames), max(counts.bytes, row.bytes)
                counts.empty_frames = max(counts.empty_frames, row.empty_frames)
                counts.seal_bytes = max(counts.seal_bytes, row.seal_bytes)
                for name, links in counted.items():
                    if row.HasField(name):
                        links.add(link)
            if row.payload_bytes:
                payloads[link][share] = max(payloads[link].get(share, 0), row.payload_bytes)
    for link, counts in traffic.items():
        # Where only one end counts, as with the server, its count stands for both.
        if arrived := counts.delivered + counts.dropped:
            counts.messages = counts.messages or arrived
        else:
            counts.delivered = counts.messages
        # No message is without a value, so messages without a payload went uncounted.
        counts.payload_bytes = sum(payloads[link].values()) or (math.nan if counts.messages else 0)
        for name, links in counted.items():
            if counts.frames and link not in links:
                setattr(counts, name, math.nan)
    return traffic


def unreported_counts(
    reports: Mapping[str, pb.Report], shards: Mapping[str, Shard], traffic: Traffic, plan: Plan
) -> Iterator[tuple[str, Floats]]:
    """What to add to the counts in metrics.csv for the workers that left them out. NaN where nobody knows."""
    senders = {worker: report for worker, report in reports.items() if shards[worker].roles != (ENV,)}
    seeds, silent = plan.run.seeds, {worker for worker, report in senders.items() if not report.traffic}
    for worker, report in senders.items():
        logged, roles = {figure.name for figure in report.figures}, shards[worker].roles
        if logged >= {MESSAGES, PAYLOAD_BYTES} and any(name.startswith(f"{MESSAGES}_") for name in logged):
            continue
        sent: defaultdict[str, Floats] = defaultdict(lambda: np.zeros(seeds))
        sent |= dict.fromkeys((MESSAGES, PAYLOAD_BYTES), np.zeros(seeds))
        for link, counts in traffic.items():
            sender, receiver, kind = link
            if sender in roles and kind not in ENV_KINDS:
                messages, payload = _by_seed(link, counts, reports.get(receiver), seeds)
                for name, more in (
                    (MESSAGES, messages),
                    (f"{MESSAGES}_{kind}", messages),
                    (PAYLOAD_BYTES, payload),
                ):
                    sent[name] = sent[name] + more
        # What passes between two workers that report no traffic is counted by neither.
        unseen = worker in silent and not silent.isdisjoint(plan.links.get(worker, silent))
        for name in sent.keys() - logged:
            yield name, np.full(seeds, np.nan) if unseen else sent[name]


def _by_seed(link: _Link, counts: Counts, of_receiver: pb.Report | None, seeds: int) -> Floats:
    """[messages or their bytes, seed]"""
    for row in of_receiver.traffic if of_receiver else ():
        if row.messages_by_seed and (row.sender, row.receiver, row.kind) == link:
            return np.array([row.messages_by_seed[:], row.payload_bytes_by_seed[:]], float)
    # A total cannot be shared out among several seeds.
    if seeds > 1 and counts.messages:
        return np.full((2, seeds), np.nan)
    return np.outer((counts.messages, counts.payload_bytes), np.ones(seeds))


def join_sockets(saved: Mapping[str, pb.Saved], shards: Mapping[str, Shard]) -> list[pb.SocketBytes]:
    """A reading for each direction of each connection: the sender's, or else the receiver's."""
    readings: dict[tuple[str, str], pb.SocketBytes] = {}
    for worker, reply in saved.items():
        for row in reply.socket_bytes:
            if row.sender in shards[worker].roles or (row.sender, row.receiver) not in readings:
                readings[row.sender, row.receiver] = row
    return list(readings.values())
