"""An agent's record of one epoch."""

import numpy as np

from agent_node.seat import Seat, Spaces
from quidpro.arrays import Array, Bools, Floats, Ints


class Rollout:
    """Arrays over [step, seed, episode], filled as the epoch goes on.

    They always span the game's full length, so that one seed's arithmetic does not depend on when
    another's episodes end. `active` is false after an episode's end, and while the agent is out of the game.
    """

    def __init__(self, seat: Seat, spaces: Spaces, epoch: int, observation_type: str) -> None:
        steps, batch = seat.plan.game.steps, seat.batch
        self.epoch = epoch
        # The learner's input before each step, and once more after the last.
        self.observations: Array = np.zeros((steps + 1, *batch, spaces.observation_size), observation_type)
        # The learner's choices, which a protocol may turn into other actions of the game.
        # Continuous ones have a last axis, and are not yet clipped to between −1 and 1.
        self.actions: Array = (
            np.zeros((steps, *batch, spaces.action_count), np.float32)
            if spaces.continuous
            else np.zeros((steps, *batch), np.int32)
        )
        # [step, seed, episode, action]: what could be chosen, once anything has been forbidden.
        self.allowed: Bools | None = None
        self.rewards: Floats = np.zeros((steps, *batch), np.float32)
        # The rewards that the learner trains on.
        self.shaped: Floats = np.zeros((steps, *batch), np.float32)
        self.active: Bools = np.ones((steps, *batch), bool)
        # [agent, step, seed, episode]: everyone's `active`, once anyone has been missing from an episode.
        self.playing: Bools | None = None
        # The step ended its episode by the game's rules, and not by a time limit.
        self.terminated: Bools = np.zeros((steps, *batch), bool)
        # The server played a deal, and not the agents' own actions.
        self.enforced: Bools = np.zeros((steps, *batch), bool)
        # [seed, episode]: the number of the rule of transfer that the server enforces, or 0.
        self.rule: Ints = np.zeros(batch, np.int32)
        # What the agent received under that rule, beside its reward.
        self.transfers: Floats = np.zeros((steps, *batch), np.float32)
        self._action_count, self._turn_based = spaces.action_count, seat.plan.game.turn_based

    def allow(self, step: int, action: int | slice, where: Bools) -> None:
        """Forbids an action wherever [seed, episode] is false, or several by [seed, episode, action]."""
        if self.allowed is None:
            self.allowed = np.ones((*self.active.shape, self._action_count), bool)
        self.allowed[step, ..., action] &= where

    def chose(self) -> Bools:
        """`active`, without the steps at which a turn-based game left the agent no choice."""
        if not self._turn_based or self.allowed is None:
            return self.active
        return np.asarray(self.active & (self.allowed.sum(axis=-1) > 1))

    def played(self) -> Bools | None:
        """[seed]: whether the agent has played a step in this epoch. None if it has in every seed."""
        played = np.asarray(self.active.any(axis=(0, 2)))
        return None if played.all() else played

    def playing_at(self, steps: int | slice) -> Bools | None:
        return None if self.playing is None else self.playing[:, steps]

    def see(self, step: int, observation: Array) -> None:
        """Records the input for a step: the observation, then the earlier actions and observations."""
        size, inputs = observation.shape[-1], self.observations[step]
        inputs[..., :size] = observation
        if step and size < inputs.shape[-1]:
            older = size + self._action_count
            if (taken := self.actions[step - 1]).ndim == inputs.ndim:
                inputs[..., size:older] = taken.clip(-1, 1)
            else:
                inputs[..., size:older] = taken[..., None] == np.arange(self._action_count)
            if self.playing is not None:
                inputs[~self.active[step - 1], size:older] = 0
            inputs[..., older:] = self.observations[step - 1, ..., :-older]
