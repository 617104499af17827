"""Plays a plan inside this process, where a plugin's mistakes are easiest to see."""

import asyncio
import itertools
from collections import defaultdict

import numpy as np
import safetensors.numpy

from orchestrator.runtime.aggregate import columns_of
from orchestrator.runtime.placement import Shard
from orchestrator.worker.role_host import RoleHost
from quidpro.arrays import Array
from quidpro.plan import Plan
from quidpro.v1 import control_pb2 as pb
from quidpro.wire.credentials import Credentials

# By epoch and figure, an array [role, seed] with a row for each role that logged the figure.
LoggedFigures = dict[tuple[int, str], Array]


def dry_run(plan: Plan, restart_after: int | None = None) -> LoggedFigures:
    """With `restart_after`, every role is rebuilt after that epoch, from its checkpoint."""
    return asyncio.run(_dry_run(plan, restart_after))


async def _dry_run(plan: Plan, restart_after: int | None) -> LoggedFigures:
    rows: defaultdict[tuple[int, str], list[list[float]]] = defaultdict(list)
    state, last = b"", plan.run.epochs
    for first, stop in itertools.pairwise([0, restart_after, last] if restart_after else [0, last]):
        host = _host(plan, state)
        try:
            await host.set_up()
            for epoch in range(first + 1, stop + 1):
                report = await host.play(epoch)
                (names,) = columns_of({"": report}, {"": Shard(tuple(plan.links), slice(None))}).values()
                for name, figure in zip(names, report.figures, strict=True):
                    rows[epoch, name].append(figure.values[:])
                state = safetensors.numpy.save(host.snapshot())
        finally:
            await host.close()
    return {key: np.array(values) for key, values in rows.items()}


def _host(plan: Plan, state: bytes) -> RoleHost:
    assignment = pb.Assignment(
        plan=plan.with_run(game_cores=1).model_dump_json(),
        roles=plan.links,
        first_seed=plan.run.seed,
        seeds=plan.run.seeds,
        state=state,
    )
    return RoleHost(assignment, Credentials(worker="check", control="", key=""))
