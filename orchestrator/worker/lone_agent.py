"""A role built in this process with nobody to talk to, to try its learner or to use its policy."""

from typing import cast

from agent_node.agent import Agent
from orchestrator.worker.role_host import role_class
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
    population = plan.run.population
    if on_cpu and role in plan.agents and "device" in (member := plan.run.member(int(role))).learner.options:
        member = member.model_copy(update={"learner": member.learner.model_copy(update={"device": "cpu"})})
        population = population | {int(role): member}
    plan = plan.with_run(episodes=1, population=population)
    context = TransportContext(plan, Credentials(worker="", control="", key=""), attempt="")
    return role_class(plan, role)(plan, seeds, Mesh(MemoryTransport(role, context)))
