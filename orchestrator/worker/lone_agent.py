"""A role built in this process with nobody to talk to, to try its learner or to use its policy."""

import pkgutil
from typing import cast

from agent_node.agent import Agent
from agent_node.protocols import find_protocol
from quidpro.exchange.mesh import Mesh
from quidpro.plan import Plan
from quidpro.role import Role
from quidpro.transports.base import TransportContext
from quidpro.transports.memory import MemoryTransport
from quidpro.wire.credentials import Credentials


def lone_agent(plan: Plan, agent: int, seed: int, *, on_cpu: bool = False) -> Agent:
    """It has one seed and one episode."""
    return cast(Agent, lone_role(plan, str(agent), range(seed, seed + 1), on_cpu=on_cpu))


def lone_role(plan: Plan, role: str, seeds: range, *, on_cpu: bool = False) -> Role:
    """An agent or a third party, with one episode."""
    population, kind = plan.run.population, cast(type[Role], Agent)
    if role not in plan.agents:
        kind = pkgutil.resolve_name(find_protocol(plan.run.protocol.name).third_parties[role])
    elif on_cpu and "device" in (member := plan.run.member(int(role))).learner.options:
        member = member.model_copy(update={"learner": member.learner.model_copy(update={"device": "cpu"})})
        population = population | {int(role): member}
    run = plan.run.model_copy(update={"episodes": 1, "population": population})
    plan = plan.model_copy(update={"run": run})
    context = TransportContext(plan, Credentials(worker="", control="", key=""), attempt="")
    return kind(plan, seeds, Mesh(MemoryTransport(role, context)))
