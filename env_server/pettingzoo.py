"""Every built-in game as a PettingZoo environment: `parallel_env("coin", agents=4)`."""

import itertools
import operator
import secrets
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pydantic import ValidationError

from env_server.games import find_game
from quidpro.arrays import Array, Bools
from quidpro.dice import Dice
from quidpro.errors import BadInput

Infos = dict[str, dict[str, Any]]


def parallel_env(
    game: str, agents: int | None = None, render_mode: None = None, **settings: Any
) -> "GameEnv":
    """`settings` are the game's, such as `steps=50`."""
    if render_mode is not None:
        raise BadInput(
            f"render_mode={render_mode}: these environments do not render; `quidpro eval` draws GIFs"
        )
    return GameEnv(game if ":" in game else game.lower().replace("_", "-"), agents, **settings)


class GameEnv(ParallelEnv):  # type: ignore[misc]
    """One episode at a time. Infos hold local `neighbours`, and at the end the game's figures."""

    render_mode = None

    def __init__(self, game: str, agents: int | None = None, **settings: Any) -> None:
        if agents is not None and agents < 2:
            raise BadInput(f"agents: a game needs at least 2, not {agents}")
        rules = find_game(game)
        try:
            self.game = rules(rules.Settings(**settings), agents)
        except ValidationError as error:
            problems = "; ".join(f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
            raise BadInput(
                f"{problems}. The settings of {game} are {', '.join(rules.Settings.model_fields)}."
            ) from None
        spec = self.game.spec
        self.metadata = {"name": game, "render_modes": []}
        self.possible_agents = [f"agent_{number}" for number in range(len(spec.action_counts))]
        self._numbers = {name: number for number, name in enumerate(self.possible_agents)}
        self.agents: list[str] = []
        low, high = (0, 255) if spec.observation_type == "uint8" else (-np.inf, np.inf)
        self.observation_spaces = {
            name: spaces.Box(low, high, (size,), np.dtype(spec.observation_type).type)
            for name, size in zip(self.possible_agents, spec.observation_sizes, strict=True)
        }
        self.action_spaces = dict(
            zip(self.possible_agents, map(spaces.Discrete, spec.action_counts), strict=True)
        )
        self._seed, self._resets = secrets.randbits(62), 0

    def observation_space(self, agent: str) -> spaces.Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Array], Infos]:
        if seed is not None:
            self._seed, self._resets = seed, 0
        self._resets += 1
        self.game.reset(Dice([self._seed], "pettingzoo", self._resets), 1)
        self.agents, self._steps = self.possible_agents.copy(), 0
        return self._observe(), self._infos({})

    def step(
        self, actions: dict[str, Any]
    ) -> tuple[dict[str, Array], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        if not self.agents:
            raise RuntimeError("no episode is under way; call reset()")
        joint = [0] * len(self.possible_agents)
        for name in self.agents:
            joint[self._numbers[name]] = self._checked(name, actions.get(name))
        outcome = self.game.step(np.array(joint).reshape(-1, 1, 1))
        self._steps += 1
        terminated, truncated = self._flags(outcome.terminated), self._flags(outcome.truncated)
        out_of_time = self._steps == self.game.spec.steps
        truncated = {name: (cut or out_of_time) and not terminated[name] for name, cut in truncated.items()}
        staying = [name for name in self.agents if not (terminated[name] or truncated[name])]
        figures = {} if staying else {name: float(value[0]) for name, value in self.game.figures().items()}
        rewards = self._by_agent(outcome.rewards.astype(float).ravel().tolist())
        infos = self._infos({name: value for name, value in figures.items() if not np.isnan(value)})
        result = self._observe(), rewards, terminated, truncated, infos
        self.agents = staying
        return result

    def _checked(self, name: str, action: Any) -> int:
        # Several times faster than asking the space.
        try:
            if 0 <= (number := operator.index(action)) < self.game.spec.action_counts[self._numbers[name]]:
                return number
        except TypeError:
            pass
        raise ValueError(f"{name} needs an action in {self.action_spaces[name]}, not {action}")

    def _by_agent(self, entries: Any) -> dict[str, Any]:
        """Of an entry for each possible agent, those of the agents that are playing."""
        return {name: entries[self._numbers[name]] for name in self.agents}

    def _observe(self) -> dict[str, Array]:
        return {name: batch[0, 0] for name, batch in self._by_agent(self.game.observe()).items()}

    def _flags(self, flags: Bools | None) -> dict[str, bool]:
        return dict.fromkeys(self.agents, False) if flags is None else self._by_agent(flags.ravel().tolist())

    def _infos(self, figures: dict[str, float]) -> Infos:
        infos: Infos = {name: dict(figures) for name in self.agents}
        if (reach := self.game.neighbours()) is not None:
            for name, near in self._by_agent(reach[..., 0, 0].tolist()).items():
                infos[name]["neighbours"] = list(itertools.compress(self.possible_agents, near))
        return infos
