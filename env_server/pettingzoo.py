"""Any `Game` as a PettingZoo environment: `parallel_env("coin", agents=4)`."""

import contextlib
import itertools
import operator
import secrets
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pydantic import ValidationError

from env_server.games import find_game
from env_server.games.base import Outcome
from env_server.turns import Turns, padded
from quidpro.arrays import Array, Bools, Floats
from quidpro.dice import Dice
from quidpro.errors import BadInput
from quidpro.plan import IDLE

Infos = dict[str, dict[str, Any]]
_NOTHING = Outcome(np.zeros(0))


def parallel_env(game: str, agents: int | None = None, render_mode: None = None, **settings: Any) -> GameEnv:
    """`settings` are the game's, such as `steps=50`."""
    if render_mode is not None:
        raise BadInput(
            f"render_mode={render_mode}: these environments do not render; `quidpro eval` draws GIFs"
        )
    return GameEnv(game if ":" in game else game.lower().replace("_", "-"), agents, **settings)


class GameEnv(ParallelEnv):  # type: ignore[misc]
    """One episode at a time. Infos hold the `action_mask`, local `neighbours`, and last the figures."""

    render_mode = None

    def __init__(self, game: str, agents: int | None = None, **settings: Any) -> None:
        if agents is not None and agents < 2:
            raise BadInput(f"agents: a game needs at least 2, not {agents}")
        kind = find_game(game)
        try:
            self.game = kind(kind.Settings(**settings), agents)
        except ValidationError as error:
            problems = "; ".join(f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
            raise BadInput(
                f"{problems}. The settings of {game} are {', '.join(kind.Settings.model_fields)}."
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
        self.action_spaces = {
            name: spaces.Box(-1, 1, (count,)) if spec.continuous else spaces.Discrete(count)
            for name, count in zip(self.possible_agents, spec.action_counts, strict=True)
        }
        self._seed, self._resets = secrets.randbits(62), 0
        self._turns: Turns | None = None

    def observation_space(self, agent: str) -> spaces.Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Array], Infos]:
        if seed is not None:
            self._seed, self._resets = seed, 0
        if self._turns is None:
            self.game.set_up(Dice([self._seed], "pettingzoo", "set-up"))
        self._resets += 1
        self.game.reset(Dice([self._seed], "pettingzoo", self._resets), 1)
        self._turns = turns = Turns(self.game, (len(self.possible_agents), 1, 1))
        self._await_players(turns)
        self.agents = self._told = self._players(turns)
        return self._observe(), self._infos(turns, {})

    def step(
        self, actions: dict[str, Any]
    ) -> tuple[dict[str, Array], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        if not (self.agents and (turns := self._turns)):
            raise RuntimeError("no episode is under way; call reset()")
        before = turns.active
        outcome = turns.step(self._joint(turns, self.agents, actions))
        self._told = self.agents
        if turns.active is not before:
            outcome = self._await_players(turns, outcome)
            self.agents = self._players(turns)
            self._told = [name for name in self.possible_agents if name in self._told or name in self.agents]
        figures = {name: float(value[0]) for name, value in self.game.figures().items()} if turns.over else {}
        rewards = self._by_agent(outcome.rewards.astype(float).ravel().tolist())
        infos = self._infos(turns, {name: value for name, value in figures.items() if not np.isnan(value)})
        terminated, truncated = self._flags(outcome.terminated), self._flags(outcome.truncated)
        return self._observe(), rewards, terminated, truncated, infos

    def close(self) -> None:
        self.game.close()
        self.agents, self._turns = [], None

    def _await_players(self, turns: Turns, outcome: Outcome = _NOTHING) -> Outcome:
        """Plays on while nobody is in the game, which PettingZoo would take for its end."""
        while not (turns.over or turns.active.any()):
            later = turns.step(self._joint(turns, [], {}))
            terminated = _either(outcome.terminated, later.terminated, ~turns.running)
            truncated = _either(outcome.truncated, later.truncated, ~turns.running)
            outcome = Outcome(outcome.rewards, terminated, truncated)
        return outcome

    def _players(self, turns: Turns) -> list[str]:
        return list(itertools.compress(self.possible_agents, turns.active.ravel().tolist()))

    def _joint(self, turns: Turns, players: list[str], actions: dict[str, Any]) -> Array:
        """The players' actions, as `Game.step` takes them."""
        if self.game.spec.continuous:
            vectors: list[Floats] = [np.zeros((1, 1, count)) for count in self.game.spec.action_counts]
            for name in players:
                vectors[self._numbers[name]][:] = self._checked_vector(name, actions.get(name))
            return padded(vectors)
        joint = [IDLE] * len(self.possible_agents)
        for name in players:
            joint[self._numbers[name]] = self._checked(turns, name, actions.get(name))
        return np.array(joint).reshape(-1, 1, 1)

    def _checked_vector(self, name: str, action: Any) -> Floats:
        with contextlib.suppress(TypeError, ValueError):
            if (vector := np.asarray(action, np.float32)) in self.action_spaces[name]:
                return vector
        raise ValueError(f"{name} needs an action in {self.action_spaces[name]}, not {action}")

    def _checked(self, turns: Turns, name: str, action: Any) -> int:
        agent = self._numbers[name]
        # Several times faster than asking the space.
        try:
            if 0 <= (number := operator.index(action)) < self.game.spec.action_counts[agent]:
                if agent in turns.masks and not turns.masks[agent][0, 0, number]:
                    raise ValueError(f"the action_mask of {name} forbids the action {number}")
                return number
        except TypeError:
            pass
        raise ValueError(f"{name} needs an action in {self.action_spaces[name]}, not {action}")

    def _by_agent(self, entries: Any) -> dict[str, Any]:
        """Of an entry for each possible agent, those of the agents that have just played or are about to."""
        return {name: entries[self._numbers[name]] for name in self._told}

    def _observe(self) -> dict[str, Array]:
        return {name: batch[0, 0] for name, batch in self._by_agent(self.game.observe()).items()}

    def _flags(self, flags: Bools | None) -> dict[str, bool]:
        return dict.fromkeys(self._told, False) if flags is None else self._by_agent(flags.ravel().tolist())

    def _infos(self, turns: Turns, figures: dict[str, float]) -> Infos:
        infos: Infos = {name: dict(figures) for name in self._told}
        if (reach := self.game.neighbours()) is not None:
            reach = reach & turns.active if turns.absences else reach
            for name, near in self._by_agent(reach[..., 0, 0].tolist()).items():
                infos[name]["neighbours"] = list(itertools.compress(self.possible_agents, near))
        if (masks := self.game.action_masks()) is not None:
            for name, mask in self._by_agent(masks).items():
                infos[name]["action_mask"] = turns.masks.get(self._numbers[name], mask)[0, 0].astype(np.int8)
        return infos


def _either(first: Bools | None, second: Bools | None, among: Bools) -> Bools:
    return ((first is not None and first) | (second is not None and second)) & among
