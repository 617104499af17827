"""Plays a plan inside this process, where a plugin's mistakes are easiest to see."""

import asyncio
import itertools
from collections import defaultdict

import numpy as np
import safetensors.numpy

from orchestrator.conducting.casting import Part
from orchestrator.conducting.ledger import columns_of
from orchestrator.worker.troupe import Troupe
from quidpro.arrays import Array
from quidpro.plan import Plan
from quidpro.ticket import Ticket
from quidpro.v1 import control_pb2 as pb

# By epoch and name: [role, seed], for every role that logged the figure.
Record = dict[tuple[int, str], Array]


def rehearse(plan: Plan, restart_after: int | None = None) -> Record:
    """With `restart_after`, every role is built anew after that epoch, from its checkpoint."""
    return asyncio.run(_rehearse(plan, restart_after))


async def _rehearse(plan: Plan, restart_after: int | None) -> Record:
    rows: defaultdict[tuple[int, str], list[list[float]]] = defaultdict(list)
    state, last = b"", plan.run.epochs
    for first, stop in itertools.pairwise([0, restart_after, last] if restart_after else [0, last]):
        troupe = _troupe(plan, state)
        try:
            await troupe.set_up()
            for epoch in range(first + 1, stop + 1):
                report = await troupe.play(epoch)
                (names,) = columns_of({"": report}, {"": Part(tuple(plan.links), slice(None))}).values()
                for name, figure in zip(names, report.figures, strict=True):
                    rows[epoch, name].append(figure.values[:])
                state = safetensors.numpy.save(troupe.snapshot())
        finally:
            await troupe.close()
    return {key: np.array(values) for key, values in rows.items()}


def _troupe(plan: Plan, state: bytes) -> Troupe:
    assignment = pb.Assignment(
        plan=plan.model_dump_json(),
        roles=plan.links,
        first_seed=plan.run.seed,
        seeds=plan.run.seeds,
        state=state,
    )
    return Troupe(assignment, Ticket(worker="check", control="", key=""))
