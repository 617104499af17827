"""An agent built in this process with nobody to talk to, to try its learner or to use its policy."""

from agent_node.agent import Agent
from quidpro.exchange.mesh import Mesh
from quidpro.plan import Plan
from quidpro.transports.base import TransportContext
from quidpro.transports.memory import MemoryTransport
from quidpro.wire.credentials import Credentials


def lone_agent(plan: Plan, agent: int, seed: int, *, on_cpu: bool = False) -> Agent:
    """It has one seed and one episode."""
    member = plan.run.member(agent)
    if on_cpu and "device" in member.learner.options:
        member = member.model_copy(update={"learner": member.learner.model_copy(update={"device": "cpu"})})
    run = plan.run.model_copy(update={"episodes": 1, "population": plan.run.population | {agent: member}})
    plan = plan.model_copy(update={"run": run})
    context = TransportContext(plan, Credentials(worker="", control="", key=""), attempt="")
    return Agent(plan, range(seed, seed + 1), Mesh(MemoryTransport(str(agent), context)))
