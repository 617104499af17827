"""Assigns a run's roles and seeds to workers."""

import itertools
from dataclasses import dataclass

from agent_node.learners import is_separable
from orchestrator.launchers import find_launcher
from quidpro.cores import usable_cores
from quidpro.plan import ENV, Plan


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
    # All seeds share a role's uplink, so they must share its process.
    divisible = separable and not run.network.bandwidth_mbps
    shares = min(run.seeds, cores or usable_cores()) if divisible else 1
    bounds = itertools.pairwise(run.seeds * share // shares for share in range(shares + 1))
    return {f"share-{index}": Shard(tuple(plan.links), slice(*ends)) for index, ends in enumerate(bounds)}


def with_game_cores(plan: Plan, cores: int | None = None) -> Plan:
    """The plan for the workers, in which each environment server has its part of the run's cores."""
    run = plan.run
    servers = sum(ENV in shard.roles for shard in place_roles(plan, cores).values())
    share = run.game_cores or find_launcher(run.launcher).game_cores(run, servers, cores or usable_cores())
    return plan.with_run(game_cores=share)
