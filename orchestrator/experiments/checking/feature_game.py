"""Any game, made to need an optional feature of the wire protocol."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from env_server.games import find_game
from env_server.games.base import Game, GameSettings, Outcome
from orchestrator.runtime.attempt import Attempt
from quidpro.arrays import Array, Bools, Ints
from quidpro.dice import Dice
from quidpro.plan import ENV
from quidpro.settings import Choice
from quidpro.wire.credentials import ABSENCES, MASKS


class FeatureGame(Game):
    """A game that has masks or absences of its own keeps them."""

    class Settings(GameSettings):
        game: Choice
        feature: str

    def __init__(self, settings: Any, agents: int | None) -> None:
        super().__init__(settings, agents)
        game = find_game(settings.game.name)
        self._game = game(game.Settings(**settings.game.options), agents)
        self.spec = self._game.spec

    def set_up(self, dice: Dice) -> None:
        self._game.set_up(dice)

    def reset(self, dice: Dice, episodes: int) -> None:
        self._game.reset(dice, episodes)
        # [agent, seed, episode]: a number that differs along every axis, and grows with each step.
        self._turn = np.indices((len(self.spec.action_counts), len(dice.generators), episodes)).sum(axis=0)

    def observe(self) -> Sequence[Array] | Array:
        return self._game.observe()

    def step(self, actions: Ints) -> Outcome:
        self._turn += 1
        return self._game.step(actions)

    def action_masks(self) -> Sequence[Bools] | Bools | None:
        if (masks := self._game.action_masks()) is not None or self.settings.feature != MASKS:
            return masks
        counts = zip(self._turn, self.spec.action_counts, strict=True)
        return [np.arange(count) == turn[..., None] % count for turn, count in counts]

    def playing_agents(self) -> Bools | None:
        if (playing := self._game.playing_agents()) is not None or self.settings.feature != ABSENCES:
            return playing
        return np.asarray(self._turn % 4 != 0)

    def neighbours(self) -> Bools | None:
        return self._game.neighbours()

    def close(self) -> None:
        self._game.close()


class FeatureAttempt(Attempt):
    """Only the server is told of the change, since an agent may know just the game that the user chose."""

    feature: str

    def _plan_for(self, worker: str) -> str:
        plan = json.loads(super()._plan_for(worker))
        if worker == ENV:
            name = f"{__name__}:{FeatureGame.__name__}"
            plan["run"]["game"] = {"name": name, "game": plan["run"]["game"], "feature": self.feature}
        return json.dumps(plan)
