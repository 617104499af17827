"""PettingZoo's turn-based (AEC) convention: one agent moves in each step, and the others wait."""

import numbers
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from env_server.adapters.actions import Actions, read_actions
from env_server.adapters.observations import MASK_KEYS, find_mask, unwrapped
from env_server.adapters.pictures import picture_first
from quidpro.plugins.checks import BadPlugin

ByAgent = dict[Any, Any]


class TurnBasedEnv:
    """A waiting agent stays in the game, so that rewards and messages reach it at once.

    Each agent gains a last action, to wait, which its mask forces off its turn and forbids on it,
    and a last feature, which is 1 on its turn.
    """

    def __init__(self, env: Any) -> None:
        self._env, self.possible_agents = env, list(env.possible_agents)
        self._seen = {name: picture_first(env.observation_space(name)) for name in self.possible_agents}
        self._moves: dict[Any, Actions] = {}
        for name in self.possible_agents:
            if not isinstance(moves := read_actions(name, env.action_space(name)), Actions):
                raise BadPlugin(f"it is turn-based, which needs discrete actions, and {name!r} has none")
            self._moves[name] = moves
        cycles = getattr(getattr(env, "unwrapped", env), "max_cycles", None)
        self.max_cycles = int(cycles) * len(self._moves) if isinstance(cycles, numbers.Integral) else None

    def observation_space(self, agent: Any) -> spaces.Space[Any]:
        return spaces.Tuple([self._seen[agent], spaces.MultiBinary(1)])

    def action_space(self, agent: Any) -> spaces.Space[Any]:
        return spaces.Discrete(self._moves[agent].count + 1)

    def reset(self, seed: int) -> tuple[ByAgent, ByAgent]:
        self._env.reset(seed=seed)
        # Rewards that are yet to be passed on. An agent that enters with one gets it in its first step.
        self._owed: defaultdict[Any, Any] = defaultdict(int)
        self._have_moved: set[Any] = set()
        observations, _, _, infos = self._advance()
        return observations, infos

    def step(self, actions: ByAgent) -> tuple[ByAgent, ...]:
        self._have_moved.add(mover := self._env.agent_selection)
        self._step(self._moves[mover][actions[mover]])
        observations, terminated, truncated, infos = self._advance()
        rewards = {name: self._owed.pop(name, 0) for name in actions}
        return observations, rewards, terminated, truncated, infos

    def _step(self, action: Any) -> None:
        self._env.step(action)
        for name, reward in self._env.rewards.items():
            self._owed[name] = self._owed[name] + reward

    def _advance(self) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent]:
        """Retires the agents that are done, up to the next real move, and looks at the game for everyone.

        An agent's info is passed on once for each move, when `last()` would show it.
        """
        env = self._env
        observations: ByAgent = {}
        terminated: ByAgent = {}
        truncated: ByAgent = {}
        infos: ByAgent = {}
        while env.agents and (env.terminations[name := env.agent_selection] or env.truncations[name]):
            if name in terminated:
                raise BadPlugin(f"agent {name!r} is done, and step(None) did not remove it from `agents`")
            terminated[name], truncated[name] = env.terminations[name], env.truncations[name]
            observations[name] = self._marked(name, env.observe(name), on_turn=False)
            infos[name] = _unmasked(env.infos.get(name))
            self._step(None)
        self.agents = list(env.agents)
        for name in self.agents:
            seen, on_turn, moves = env.observe(name), name == env.agent_selection, self._moves[name]
            observations[name] = self._marked(name, seen, on_turn=on_turn)
            mask = np.full(moves.count + 1, not on_turn)
            mask[:-1] = on_turn and moves.allowed(find_mask(seen, env.infos.get(name)))
            info = _unmasked(env.infos.get(name)) if on_turn and name in self._have_moved else {}
            infos[name] = info | {"action_mask": mask}
        return observations, terminated, truncated, infos

    def _marked(self, name: Any, seen: Any, *, on_turn: bool) -> tuple[Any, list[bool]]:
        space = self._seen[name]
        if seen is None and not on_turn:
            seen = _blank(space)
        return unwrapped(seen, space), [on_turn]


def _unmasked(info: Any) -> dict[Any, Any]:
    return {key: info[key] for key in info if key not in MASK_KEYS} if isinstance(info, Mapping) else {}


def _blank(space: spaces.Space[Any]) -> Any:
    """Stands in where an environment shows nothing to an agent that waits."""
    if isinstance(space, spaces.Dict):
        return {key: _blank(part) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map(_blank, space))
    return np.zeros(space.shape or (), space.dtype) + getattr(space, "start", 0)
