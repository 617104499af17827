"""The checks that a worker's replies must pass. It may be someone else's program."""

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from orchestrator.runtime.placement import Shard
from quidpro.arrays import State
from quidpro.v1 import control_pb2 as pb

_RESERVED_COLUMNS = ("", "seed", "epoch")


class BadReply(ValueError):
    """Its text completes "role 0 sent ..."."""


def check_report(report: pb.Report, epoch: int, shard: Shard) -> pb.Report:
    if report.epoch != epoch:
        raise BadReply(f"a Report of epoch {report.epoch}, where that of epoch {epoch} was due")
    seeds = shard.size
    for figure in report.figures:
        if figure.name in _RESERVED_COLUMNS:
            raise BadReply(f"a figure called {figure.name!r}, which cannot be a column of metrics.csv")
        if len(figure.values) != seeds:
            raise BadReply(f"{len(figure.values)} values of the figure {figure.name!r} for {seeds} seed(s)")
    for row in report.traffic:
        if row.sender not in shard.roles and row.receiver not in shard.roles:
            raise BadReply(f"counts for the link from {row.sender!r} to {row.receiver!r}, not its own")
        if (len(row.messages_by_seed), len(row.payload_bytes_by_seed)) not in ((0, 0), (seeds, seeds)):
            raise BadReply(f"counts by seed of its {row.kind!r} traffic that do not fit {seeds} seed(s)")
    for waits in report.waits:
        if waits.role not in shard.roles:
            raise BadReply(f"the waits of role {waits.role!r}, not its own")
        if len(waits.seconds) % 4 or not np.isfinite(np.frombuffer(waits.seconds, "<f4")).all():
            raise BadReply("waits that are not finite float32 numbers")
    return report


def read_state(saved: pb.Saved, epoch: int, shard: Shard) -> State:
    if saved.epoch != epoch:
        raise BadReply(f"its state after epoch {saved.epoch}, where that after epoch {epoch} was due")
    try:
        state: State = safetensors.numpy.load(saved.state) if saved.state else {}
    except (SafetensorError, KeyError) as error:
        raise BadReply(f"a state that is not safetensors of numpy's types ({error})") from None
    for name, array in state.items():
        role, slash, _ = name.partition("/")
        if not slash or role not in shard.roles:
            raise BadReply(f"the state {name!r}, whose name does not begin with its role and a slash")
        if array.shape[:1] != (shard.size,):
            raise BadReply(
                f"the state {name!r} of shape {list(array.shape)}, whose first axis is not the seed"
            )
    return state
