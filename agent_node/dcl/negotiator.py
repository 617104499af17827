"""What the protocol of a Markov commitment game needs of its learner."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

from pydantic import PositiveInt

from agent_node.dcl.action_plans import ActionPlans
from agent_node.learners.base import Learner
from agent_node.rollout import Rollout
from agent_node.seat import Seat, Spaces
from quidpro.arrays import Array, Bools, Floats, Ints
from quidpro.exchange.inbox import Inbox
from quidpro.settings import Settings


class DclProtocolSettings(Settings):
    plan_steps: PositiveInt = 1
    """How many steps a proposal, and a deal, covers."""
    decentralized: bool = False
    """Send no weights: each agent fits stand-ins for the others' networks."""
    incentive_compatible: bool = True
    """Penalise a proposal that leaves any agent worse off than no deal."""
    conditional: bool = False
    """Also allow proposals of the form "I will if everyone does"."""


@dataclass
class NegotiationBuffer:
    """All that one agent said and heard in an epoch.

    Arrays are [agent, decision, seed, episode], and hold `UNKNOWN` for a message that never came.
    """

    proposals: Ints
    commitments: Ints
    # The plans that the agents follow where there is no deal.
    fallbacks: Ints
    # Discounted, and NaN where unknown. Peers send theirs only in the decentralized variant.
    returns: Floats
    # The peers' observations, [peer, decision, seed, episode, feature], if they sent any.
    views: Inbox | None = None
    # [peer, seed, weight], in the centralized variant.
    weights: Inbox | None = None


class Negotiator(Learner):
    """Decides once every `plans.steps` steps. Its `act` returns the number of a fallback plan."""

    def __init__(self, settings: Any, seat: Seat, spaces: Spaces) -> None:
        super().__init__(settings, seat, spaces)
        options = seat.plan.run.member(seat.agent).protocol.options
        self.protocol_settings = given = DclProtocolSettings.model_construct(**options)
        self.plans = ActionPlans(seat.plan.game, given.plan_steps, given.conditional)
        # What `update` learns from. The protocol sets it, unless the agent follows a script.
        self.buffer: NegotiationBuffer | None = None

    @abstractmethod
    def propose(self, rollout: Rollout, step: int) -> Ints:
        """A proposal for each [seed, episode]."""

    @abstractmethod
    def commit(self, rollout: Rollout, step: int, terms: Ints) -> Bools:
        """Whether to commit to the terms, [agent, step, seed, episode], that the proposals resolve to."""

    @abstractmethod
    def weights(self) -> Floats:
        """[seed, weight]: what the peers need of this agent's networks in the centralized variant."""

    @abstractmethod
    def policies(self, observations: Array, terms: Ints) -> tuple[Floats, Floats, Floats]:
        """For an observation [seed, feature], the probabilities of each fallback plan, of each proposal
        and of committing to each of the terms, [agent, step, offer]. All three are [choice, seed].
        """
