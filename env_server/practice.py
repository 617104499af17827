"""Plays an epoch's last episodes in a second copy of the game, so that its figures leave them out."""

import copy
from collections.abc import Sequence

import numpy as np

from env_server.games.base import Game, Outcome
from env_server.games.board import Board
from quidpro.arrays import Array, Bools, Figures
from quidpro.dice import Dice


class WithPractice(Game):
    """`game` plays the first `counted` episodes, and `practice` the rest."""

    def __init__(self, game: Game, practice: Game, counted: int) -> None:
        super().__init__(game.settings, None)
        self.spec, self._games, self._counted = game.spec, (game, practice), counted

    def set_up(self, dice: Dice) -> None:
        for game in self._games:
            game.cores = self.cores
            # The same draws, and so the same map.
            game.set_up(copy.deepcopy(dice))

    def reset(self, dice: Dice, episodes: int) -> None:
        self._episodes = (self._counted, episodes - self._counted)
        apart = copy.copy(dice)
        apart.generators = [generator.spawn(1)[0] for generator in dice.generators]
        for game, own, count in zip(self._games, (dice, apart), self._episodes, strict=True):
            game.reset(own, count)

    def observe(self) -> list[Array]:
        by_agent = zip(*(game.observe() for game in self._games), strict=True)
        return [np.concatenate(parts, axis=1) for parts in by_agent]

    def step(self, actions: Array) -> Outcome:
        game, practice = self._games
        first = game.step(np.ascontiguousarray(actions[:, :, : self._counted]))
        second = practice.step(np.ascontiguousarray(actions[:, :, self._counted :]))
        return Outcome(
            np.concatenate([first.rewards, second.rewards], axis=-1),
            self._joined([first.terminated, second.terminated], default=False),
            self._joined([first.truncated, second.truncated], default=False),
        )

    def action_masks(self) -> list[Bools] | None:
        masks = [game.action_masks() for game in self._games]
        if all(own is None for own in masks):
            return None
        agents = range(len(self.spec.action_counts))
        return [self._filled([None if own is None else own[i] for own in masks], True, 1) for i in agents]

    def playing_agents(self) -> Bools | None:
        return self._joined([game.playing_agents() for game in self._games], default=True)

    def neighbours(self) -> Bools | None:
        return self._joined([game.neighbours() for game in self._games], default=True)

    def board(self, seed: int, episode: int) -> Board | None:
        game, practice = self._games
        if episode < self._counted:
            return game.board(seed, episode)
        return practice.board(seed, episode - self._counted)

    def figures(self) -> Figures:
        return self._games[0].figures()

    def close(self) -> None:
        for game in self._games:
            game.close()

    def _joined(self, parts: Sequence[Bools | None], default: bool) -> Bools | None:
        """Flags whose last axis is the episode."""
        return None if all(part is None for part in parts) else self._filled(parts, default, -1)

    def _filled(self, parts: Sequence[Bools | None], default: bool, axis: int) -> Bools:
        """Joins the episodes, along `axis`. A game that gave None means `default` everywhere."""
        shape, filled = list(np.shape(next(part for part in parts if part is not None))), []
        for part, count in zip(parts, self._episodes, strict=True):
            shape[axis] = count
            filled.append(np.full(shape, default) if part is None else part)
        return np.concatenate(filled, axis=axis)
