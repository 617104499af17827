"""Mediated learning (Ivanov et al. 2023), on the agent's side. The mediator is `agent_node.mediator.role`."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from agent_node.mediator.exact_payoffs import exact_payoffs
from agent_node.one_step import OneStepGame, Payoffs, first_policy
from agent_node.protocols.commitment import CommitmentProtocol
from agent_node.rollout import Rollout
from agent_node.seat import Spaces
from quidpro import settings
from quidpro.arrays import FLOAT_BYTES, Array, Bools, Figures, Floats, Ints, ratio, total_per_seed
from quidpro.errors import BadInput
from quidpro.plan import IDLE, Plan
from quidpro.settings.base import ForUpdate, Needs, Probability
from quidpro.wire import frames

MEDIATOR = "mediator"
# At each step, from an agent that delegates: its observation.
DELEGATION = "delegation"
# The answer: the member's action, and whether every agent that plays has delegated.
INSTRUCTION = "instruction"
# After the epoch, from every agent and for each step: its reward, what followed, its observation.
# What followed is 1 if it played no more, and otherwise minus the number of steps that it then sat out.
REPORT = "report"


class MediatorSettings(settings.Settings):
    plan_steps: int = Field(1, ge=1, le=256)
    """For how many steps the choice to delegate, or not to, binds."""
    constrained: bool = False
    """Whether the mediator also sees to it that members gain by joining and outsiders lose by staying out."""
    hidden: int = Field(8, ge=1, le=4096)
    """Units in each of the two hidden layers of the mediator's networks."""
    lr: ForUpdate[PositiveFloat] = 8e-4
    """The learning rate of the mediator's actor."""
    critic_lr: ForUpdate[PositiveFloat] = 1e-3
    """The learning rate of the mediator's critic."""
    multiplier_lr: Annotated[ForUpdate[PositiveFloat], Needs("constrained", True)] = 5e-3
    """The learning rate of the constraints' multipliers."""
    entropy: ForUpdate[NonNegativeFloat] = 1
    """The weight of the entropy of the mediator's policy."""
    decay_epochs: Annotated[ForUpdate[NonNegativeInt], Needs("entropy", other_than=0)] = 1800
    """Epochs over which `entropy` falls in a line; 0 keeps it constant."""
    decay_to: Annotated[
        ForUpdate[Probability], Needs("decay_epochs", other_than=0), Needs("entropy", other_than=0)
    ] = 0.1
    """What is left of `entropy` after the decay."""


class MediatorProtocol(CommitmentProtocol):
    """The learner has one more action: to let the mediator act in its place."""

    Settings = MediatorSettings
    default_learner = "ppo"
    third_parties: ClassVar[dict[str, str]] = {MEDIATOR: "agent_node.mediator.role:Mediator"}
    size_keys = ("game.steps",)

    @classmethod
    def check(cls, settings: MediatorSettings, plan: Plan) -> None:
        super().check(settings, plan)
        if len(set(zip(plan.game.observation_sizes, plan.game.action_counts, strict=True))) > 1:
            raise BadInput(
                f"protocol=mediator: one policy acts for every agent, but those of game={plan.run.game.name} "
                "differ in their number of actions or the size of their observations"
            )

    @classmethod
    def third_party_bytes(cls, settings: MediatorSettings, plan: Plan, spaces: Spaces) -> int:
        """The report, which an evaluation does not send."""
        steps = plan.game.steps if plan.run.learn else 1
        return steps * plan.run.episodes * FLOAT_BYTES * (2 + plan.game.observation_sizes[0])

    @classmethod
    def exact_payoffs(
        cls, agents: Sequence[Self], third_parties: Mapping[str, Any], game: OneStepGame
    ) -> list[Payoffs]:
        seen = zip(agents, game.observations, strict=True)
        choices = [first_policy(agent.learner, np.append(observation, 0)) for agent, observation in seen]
        instructions = partial(third_parties[MEDIATOR].policy.first_policies, np.array(game.observations))
        return exact_payoffs(choices, instructions, game)

    def extend(self, spaces: Spaces) -> Spaces:
        self._delegate = spaces.action_count
        self._instruction = frames.Field(frames.INT32, (2,), within=range(max(2, spaces.action_count)))
        return Spaces(spaces.observation_size + 1, spaces.action_count + 1)

    def begin(self, rollout: Rollout) -> None:
        self._mediator = self.peers.links_to([MEDIATOR])
        self._member: Bools = np.zeros(self.seat.batch, bool)
        self._unanimous = np.zeros_like(rollout.active)
        # What the server said about the coming step that the mediator must know too.
        self._forwarded: dict[str, Array] = {}

    def apply_mask(self, rollout: Rollout, step: int, allowed: Bools) -> None:
        super().apply_mask(rollout, step, allowed)
        self._forwarded["allowed"] = allowed

    def observe(self, rollout: Rollout, step: int, observation: Array) -> Array:
        """Adds a feature: 0 while free to choose, 1 while bound to delegate, −1 while bound not to."""
        self._step, self._observation = step, observation
        binding = np.where(self._member, 1, -1) * self._is_bound(step)
        return np.concatenate([observation, binding[..., None]], axis=-1, dtype=np.float32)

    async def act(self, rollout: Rollout, step: int) -> Ints:
        if self._is_bound(step):
            for action in range(self._delegate + 1):
                rollout.allow(step, action, self._member == (action == self._delegate))
        choices = await super().act(rollout, step)
        self._member = delegates = choices == self._delegate
        if rollout.playing is not None:
            self._forwarded["playing"] = rollout.active[step].copy()
            self._member = delegates & rollout.active[step]
        self._mediator.set_slots(step, rollout.active[step])
        self._mediator.send(DELEGATION, self._observation, where=self._member, arrays=self._forwarded)
        self._forwarded = {}
        answer = await self._mediator.receive(INSTRUCTION, self._instruction)
        instructed, self._unanimous[step] = np.moveaxis(answer.values[0], -1, 0)
        return np.where(delegates, np.where(answer.arrived[0], instructed, IDLE), choices)

    async def finish(self, rollout: Rollout) -> None:
        if self._step < self.seat.plan.game.steps:
            # The mediator does not hear the server, and so waits for another step.
            self._mediator.set_slots(self._step, np.zeros(self.seat.batch, bool))
            self._mediator.send(DELEGATION, self._observation, last=True)
        if self.seat.plan.run.learn:
            followed = _what_followed(rollout.active)
            seen = rollout.observations[:-1, ..., : self._observation.shape[-1]]
            self._mediator.set_slots(0, rollout.active)
            self._mediator.send(
                REPORT, np.concatenate([rollout.rewards[..., None], followed[..., None], seen], -1)
            )

    def figures(self, rollout: Rollout) -> Figures:
        steps = total_per_seed(rollout.active)
        delegated = (rollout.actions == self._delegate) & rollout.active
        return {
            "agreement_rate": ratio(total_per_seed(self._unanimous), steps),
            "delegation_rate": ratio(total_per_seed(delegated), steps),
        }

    def _is_bound(self, step: int) -> bool:
        return bool(step % self.settings.plan_steps)


def _what_followed(active: Bools) -> Floats:
    steps = np.arange(len(active), dtype=np.float32)[:, None, None]
    next_played = np.full(active.shape, np.inf, np.float32)
    next_played[:-1] = np.minimum.accumulate(np.where(active, steps, np.inf)[:0:-1])[::-1]
    return np.where(np.isinf(next_played), 1, steps + 1 - next_played)
