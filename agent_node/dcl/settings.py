"""The settings of the DCL learner. The defaults are the published ones."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from agent_node.networks.settings import NeuralSettings
from agent_node.seat import Spaces
from quidpro.plan import Plan
from quidpro.settings.base import ForUpdate, Needs

_SAMPLED = Needs("estimator", other_than="exact")
_COOLING = Needs("temperature", other_than=1)
# Centralized agents fit stand-ins too, for as long as a peer's weights have not arrived.
_STAND_INS = Needs(
    "protocol.decentralized",
    True,
    unless=(
        "network.loss",
        "network.delay_ms",
        "network.stragglers",
        "network.partition",
        "network.outage",
        "deviants",
    ),
)


class DclSettings(NeuralSettings):
    needs_protocol = "dcl"
    activation: ClassVar[str] = "relu"

    estimator: ForUpdate[Literal["authors", "lemma", "exact"]] = "authors"
    """The losses of the authors' code, Lemma 5.1 as printed, or the expectation over one's own choices."""
    hidden: Annotated[int, Needs("layers", other_than=0, unless=("learner.network",))] = Field(
        8, ge=1, le=4096
    )
    """Units in each hidden layer."""
    layers: int = Field(2, ge=0, le=16)
    """Hidden layers in each of the four networks."""
    lr: ForUpdate[PositiveFloat] = 4e-4
    """Adam's learning rate for the three policies."""
    critic_lr: ForUpdate[PositiveFloat] = 7e-4
    """Adam's learning rate for the critic, and for the stand-ins of the others' critics."""
    stand_in_lr: Annotated[ForUpdate[PositiveFloat], _STAND_INS] = 1e-2
    """Adam's learning rate for the stand-ins of the others' commitment policies."""
    max_grad_entry: ForUpdate[PositiveFloat] = 1
    """The bound on each entry of a gradient."""
    centre_returns: ForUpdate[bool] = False
    """Subtract each step's mean return from the critic's target."""
    incentive_weight: Annotated[ForUpdate[NonNegativeFloat], Needs("protocol.incentive_compatible", True)] = 1
    """λ, the weight of incentive compatibility."""
    entropy: ForUpdate[NonNegativeFloat] = 2
    """The first weight of a policy's entropy, which is divided by its number of choices."""
    final_entropy: Annotated[ForUpdate[NonNegativeFloat], Needs("entropy_epochs", other_than=0)] = 0.1
    """The weight that `entropy` falls to, in a line."""
    entropy_epochs: ForUpdate[NonNegativeInt] = 1900
    """Epochs over which `entropy` falls; 0 keeps it constant."""
    temperature: Annotated[ForUpdate[PositiveFloat], _SAMPLED] = 1
    """The first temperature of the Gumbel-softmax."""
    temperature_epochs: Annotated[ForUpdate[NonNegativeInt], _SAMPLED, _COOLING] = 180
    """Epochs over which `temperature` goes to 1; 0 keeps it constant."""

    def memory_bytes(self, plan: Plan, spaces: Spaces) -> tuple[int, int]:
        """Two policies over plans, and a model of every agent. Each of them takes a pass in an update."""
        plans, agents = spaces.action_count**plan.deal_steps, plan.run.agents
        weights = self.weight_bytes(spaces.observation_size, plans, plans) + agents * self.model_bytes(
            plan, spaces
        )
        return 3 * weights, (2 + agents) * super().memory_bytes(plan, spaces)[1]

    def model_bytes(self, plan: Plan, spaces: Spaces) -> int:
        """The size of one agent's critic and commitment policy, which also see a joint plan."""
        joint_plan = plan.run.agents * plan.deal_steps * spaces.action_count
        return self.weight_bytes(spaces.observation_size + joint_plan, 1, 2)
