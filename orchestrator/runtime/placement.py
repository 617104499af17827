"""Assigns a run's roles and seeds to workers."""

import itertools
import os
from dataclasses import dataclass

from agent_node.learners import is_separable
from quidpro.plan import Plan


@dataclass(frozen=True)
class Shard:
    """The roles and seeds of one worker."""

    roles: tuple[str, ...]
    # Its slice of the run's seeds.
    seeds: slice

    @property
    def size(self) -> int:
        return int(self.seeds.stop - self.seeds.start)


def place_roles(plan: Plan, cores: int | None = None) -> dict[str, Shard]:
    """A worker for each role; or, in memory, one for each core, with every role and a share of the seeds."""
    run = plan.run
    if run.transport != "memory":
        return {role: Shard((role,), slice(0, run.seeds)) for role in plan.links}
    learners = {run.member(agent).learner.name for agent in range(run.agents)}
    separable = all(map(is_separable, learners))
    shares = min(run.seeds, cores or usable_cores()) if separable else 1
    bounds = itertools.pairwise(run.seeds * share // shares for share in range(shares + 1))
    return {f"share-{index}": Shard(tuple(plan.links), slice(*ends)) for index, ends in enumerate(bounds)}


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
