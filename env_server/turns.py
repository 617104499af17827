"""Who plays the next step of a game, and what each may choose."""

from collections.abc import Sequence

import numpy as np

from env_server.games.base import Game, Outcome
from quidpro.arrays import Array, Bools, Floats, Ints
from quidpro.plan import IDLE


class Turns:
    """Follows a game from its `reset`. Arrays are [agent, seed, episode], and replaced when they change."""

    def __init__(self, game: Game, shape: tuple[int, ...]) -> None:
        self._game, self._steps = game, 0
        # Whose episode has not ended. An agent that is out for a while is running, and not active.
        self.running: Bools = np.ones(shape, bool)
        # Whether an agent has yet been missing from an episode that went on.
        self.absences = False
        self._note_players(game.playing_agents())
        self._note_masks()

    def step(self, actions: Array) -> Outcome:
        """Plays a step. Only those who played are rewarded, and each episode ends in one way."""
        outcome = self._game.step(actions if self._playing is None else self._only_of(self._playing, actions))
        self._steps += 1
        rewards, running = np.where(self.active, outcome.rewards, 0), self.running
        playing = self._game.playing_agents()
        if self._playing is not None:
            entering = ~self._playing if playing is None else playing & ~self._playing
            running = running | entering & running.any(axis=0)
        if (terminated := _if_any(outcome.terminated, running)) is not None:
            running = running & ~terminated
        out_of_time = self._steps == self._game.spec.steps
        if (truncated := _if_any(running if out_of_time else outcome.truncated, running)) is not None:
            running = running & ~truncated
        if running is not self.running or playing is not None:
            self.running = running
            self._note_players(playing)
        self._note_masks()
        return Outcome(rewards, terminated, truncated)

    def forbidden(self, actions: Ints) -> Bools | None:
        """Where the actions break a mask, if they do anywhere."""
        if not self.masks:
            return None
        forbidden = np.zeros(actions.shape, bool)
        for agent, mask in self.masks.items():
            forbidden[agent] = ~np.take_along_axis(mask, actions[agent, ..., None], axis=-1)[..., 0]
        return _if_any(forbidden, actions != IDLE)

    def _only_of(self, playing: Bools, actions: Array) -> Array:
        if self._game.spec.continuous:
            return np.where(playing[..., None], actions, 0)
        return np.where(playing, actions, IDLE)

    def _note_players(self, playing: Bools | None) -> None:
        self._playing = playing
        self.active = self.running if playing is None else self.running & playing
        self.over = not np.count_nonzero(self.running)
        if not (self.absences or self.over):
            self.absences = bool((self.active != self.running.any(axis=0)).any())

    def _note_masks(self) -> None:
        # [seed, episode, action], for each agent that is forbidden anything.
        self.masks: dict[int, Bools] = {}
        if (masks := self._game.action_masks()) is not None:
            for agent, mask in enumerate(masks):
                if not (allowed := mask | ~self.active[agent, ..., None]).all():
                    # As in Gymnasium, a mask that allows nothing leaves the first action.
                    allowed[..., 0] |= ~allowed.any(axis=-1)
                    self.masks[agent] = allowed


def padded(actions: Sequence[Floats]) -> Floats:
    """Each agent's continuous actions, [seed, episode, dimension], as one array that zeros fill up."""
    joint = np.zeros((len(actions), *max(own.shape for own in actions)), np.float32)
    for row, own in zip(joint, actions, strict=True):
        row[..., : own.shape[-1]] = own
    return joint


def _if_any(flags: Bools | None, among: Bools) -> Bools | None:
    if flags is None:
        return None
    flags = flags & among
    return flags if np.count_nonzero(flags) else None
