"""The hooks that a protocol can override."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from agent_node.learners.base import Learner
from agent_node.one_step import OneStepGame, Payoffs, first_policy
from agent_node.rollout import Rollout
from agent_node.seat import Seat, Spaces
from quidpro import settings
from quidpro.arrays import FLOAT_BYTES, Array, Bools, Figures, Floats, State
from quidpro.exchange.peers import Peers
from quidpro.plan import Plan


class Window:
    """The steps whose rewards are to be shaped. Arrays are [step, seed, episode]."""

    def __init__(self, rollout: Rollout, steps: slice, neighbours: Bools | None, learner: Learner) -> None:
        self.rollout, self.steps = rollout, steps
        self.rewards, self.active = rollout.rewards[steps], rollout.active[steps]
        # [peer, step, seed, episode]: who played within reach, or None if everyone did.
        self.neighbours = neighbours
        self._learner = learner
        self._value_gain: Floats | None = None

    def improvement(self, rewards: Floats) -> Floats:
        """The monotonic improvement r + γV(o′) − V(o) that `rewards` would be, with V 0 after the end."""
        if self._value_gain is None:
            values = self._learner.values(self.rollout, self.steps)
            following, terminated = values[1:], self.rollout.terminated[self.steps]
            if np.count_nonzero(terminated):
                following = np.where(terminated, 0, following)
            self._value_gain = self._learner.seat.plan.game.gamma * following - values[:-1]
        return rewards + self._value_gain


class Protocol:
    """What one agent says and does between its learner and the game. Every hook is optional."""

    Settings: ClassVar[type[settings.Settings]] = settings.Settings
    default_learner: ClassVar[str] = "actor-critic"
    # Whether `shape` may run several steps late, because nothing that it hears decides an action.
    windowed: ClassVar[bool] = False
    # Whether the protocol cannot serve a game with continuous actions.
    discrete_only: ClassVar[bool] = False
    # Whether every agent must have a link to every other.
    needs_everyone: ClassVar[bool] = False
    # Whether what `shape` adds to a reward is really paid, and so is part of the payoff. Tokens are not.
    binding_transfers: ClassVar[bool] = False
    # The names that `deviants.<agent>` may take.
    deviants: ClassVar[tuple[str, ...]] = ()
    # Roles beside the agents, each linked to all of them, as name: "module:Class".
    third_parties: ClassVar[dict[str, str]] = {}
    # Figures that get a curve in plots. Headlines also come first in metrics.csv.
    headlines: ClassVar[tuple[str, ...]] = ()
    curves: ClassVar[tuple[str, ...]] = ()
    # The panels of policy.png as name: title, for probabilities that are logged as `<name>_<agent>`.
    policy_panels: ClassVar[dict[str, str]] = {}
    # Kinds of message that pass at every step, which a GIF shows as faint dots.
    background_kinds: ClassVar[tuple[str, ...]] = ()
    # The keys that its frames grow with, which a run that is too large is told to lower.
    size_keys: ClassVar[tuple[str, ...]] = ("network.window",)

    # Set once `extend` has said what the learner must be built for.
    learner: Learner

    def __init__(self, settings: Any, seat: Seat, peers: Peers) -> None:
        self.settings, self.seat, self.peers = settings, seat, peers

    @classmethod
    def check(cls, settings: Any, plan: Plan) -> None:
        """Raises `BadInput`, before any process starts, for a run that the protocol cannot serve."""

    @classmethod
    def round_bytes(cls, settings: Any, plan: Plan, spaces: Spaces) -> int:
        """The most that one round sends to one peer, for one seed."""
        return FLOAT_BYTES * plan.window * plan.run.episodes

    @classmethod
    def third_party_bytes(cls, settings: Any, plan: Plan, spaces: Spaces) -> int:
        """The most that an agent sends a third party in one round, for one seed."""
        return 0

    @classmethod
    def learner_count(cls, settings: Any) -> int:
        """How many learners of the full size an agent holds, for the estimate of a run's memory."""
        return 1

    @classmethod
    def exact_payoffs(
        cls, agents: Sequence[Self], third_parties: Mapping[str, Any], game: OneStepGame
    ) -> list[Payoffs]:
        """For `quidpro exploit`, given one seed's trained roles. May raise `NotImplementedError`."""
        seen = zip(agents, game.observations, strict=True)
        return game.payoffs([first_policy(agent.learner, observation) for agent, observation in seen])

    def extend(self, spaces: Spaces) -> Spaces:
        """The learner's spaces, given the game's."""
        return spaces

    def begin(self, rollout: Rollout) -> None:
        """New episodes are about to start."""

    def apply_mask(self, rollout: Rollout, step: int, allowed: Bools) -> None:
        """Passes on the game's mask, [seed, episode, action], to the learner's first actions."""
        count = min(allowed.shape[-1], self.learner.spaces.action_count)
        rollout.allow(step, slice(count), allowed[..., :count])

    def observe(self, rollout: Rollout, step: int, observation: Array) -> Array:
        """The learner's observation [seed, episode, feature], given the game's."""
        return observation

    async def act(self, rollout: Rollout, step: int) -> Array:
        """The game's action for each [seed, episode]. Rounds here have those slots."""
        rollout.actions[step] = actions = self.learner.act(rollout, step)
        return actions

    async def shape(self, window: Window) -> Floats:
        """The rewards to learn from. Rounds here have the slots [step, seed, episode]."""
        return window.rewards

    async def finish(self, rollout: Rollout) -> None:
        """Runs after the last step and before the update. Rounds here have a slot for each seed."""

    def update(self, rollout: Rollout) -> Figures:
        """Learns from the epoch, unless `seat.learns` is false. Returns columns for metrics.csv."""
        return self.learner.update(rollout)

    async def after_update(self, rollout: Rollout) -> None:
        """Runs after the update, even where that is skipped. Rounds here have a slot for each seed."""

    def figures(self, rollout: Rollout) -> Figures:
        """Columns for metrics.csv. A name that several agents log holds their mean."""
        return {}

    def state(self) -> State:
        """What carries over to the next epoch, for checkpoints."""
        return {}

    def restore(self, state: State) -> None:
        """Takes back what `state` returned."""
