"""One PettingZoo environment, seen as arrays with a place for each of its possible agents."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from quidpro.arrays import Floats
from quidpro.plan import IDLE
from quidpro.promises import BadPlugin

MAX_ACTIONS = 4096


class Choices:
    """An agent's discrete action space, numbered from 0."""

    def __init__(self, agent: Any, space: spaces.Space[Any]) -> None:
        self._space = space
        self._first = int(space.start) if isinstance(space, spaces.Discrete) else None
        if isinstance(space, spaces.Discrete):
            self._sizes = [int(space.n)]
        elif isinstance(space, spaces.MultiDiscrete):
            self._sizes = space.nvec.ravel().tolist()
        elif isinstance(space, spaces.MultiBinary):
            self._sizes = [2] * math.prod(space.shape)
        else:
            kind = "continuous actions" if isinstance(space, spaces.Box) else "the actions"
            raise BadPlugin(
                f"agent {agent!r} has {kind} {space}, and only discrete ones can be learnt: "
                "Discrete, MultiDiscrete or MultiBinary"
            )
        self.count = math.prod(self._sizes)
        if self.count > MAX_ACTIONS:
            raise BadPlugin(f"agent {agent!r} has {self.count} actions, and the most is {MAX_ACTIONS}")

    def __getitem__(self, number: int) -> Any:
        if self._first is not None:
            return self._first + number
        space: Any = self._space
        digits = np.reshape(np.unravel_index(number, self._sizes), space.shape)
        return (digits + getattr(space, "start", 0)).astype(space.dtype)


class Episode:
    """After `reset` and `step`, each list has an entry for every possible agent."""

    def __init__(self, env: Any) -> None:
        if hasattr(env, "agent_iter"):
            raise BadPlugin("it is a turn-based (AEC) environment; name its `parallel_env` instead")
        for needed in ("possible_agents", "observation_space", "action_space", "reset", "step"):
            if not hasattr(env, needed):
                raise BadPlugin(
                    f"its {type(env).__name__} has no `{needed}`, so it is no PettingZoo parallel environment"
                )
        self.env, self.names = env, list(env.possible_agents)
        self.choices = [Choices(name, env.action_space(name)) for name in self.names]
        self._spaces = [env.observation_space(name) for name in self.names]
        self.sizes = [spaces.flatdim(space) for space in self._spaces]

    def reset(self, seed: int) -> None:
        self._random = np.random.default_rng([seed, 1])
        observations, infos = _dicts("reset()", self.env.reset(seed=seed), "observations", "infos")
        # An agent that has yet to join sees zeros.
        self.observations = [np.zeros(size, np.float32) for size in self.sizes]
        self.terminated, self.truncated = [False] * len(self.names), [False] * len(self.names)
        self._read(observations, infos)
        if self.over:
            raise BadPlugin("reset() left `agents` empty")

    @property
    def over(self) -> bool:
        return not self._playing

    def step(self, actions: Sequence[int]) -> list[float]:
        """Returns the rewards."""
        chosen = {name: self._action(agent, actions[agent]) for agent, name in self._playing.items()}
        observations, rewards, terminations, truncations, infos = _dicts(
            "step()", self.env.step(chosen), "observations", "rewards", "terminations", "truncations", "infos"
        )
        present = set(self.env.agents)
        for agent, name in self._playing.items():
            truncated = self.truncated[agent] = bool(truncations.get(name))
            self.terminated[agent] = bool(terminations.get(name)) or not (truncated or name in present)
        self._read(observations, infos)
        if self.over:
            self.terminated = [
                ended or not cut for ended, cut in zip(self.terminated, self.truncated, strict=True)
            ]
        return [_reward(name, rewards.get(name, 0)) for name in self.names]

    def close(self) -> None:
        if hasattr(self.env, "close"):
            self.env.close()

    def _read(self, observations: Mapping[Any, Any], infos: Mapping[Any, Any]) -> None:
        self._raw, self.infos, present = observations, infos, set(self.env.agents)
        self._playing = {}
        for agent, name in enumerate(self.names):
            if name in present and not (self.terminated[agent] or self.truncated[agent]):
                self._playing[agent] = name
                if name not in observations:
                    raise BadPlugin(f"agent {name!r} is playing, and got no observation")
            if name in observations:
                self.observations[agent] = self._flatten(agent, observations[name])

    def _flatten(self, agent: int, observation: Any) -> Floats:
        space = self._spaces[agent]
        try:
            flat = np.asarray(spaces.flatten(space, observation), np.float32)
        except (ValueError, TypeError, LookupError):
            problem = f"{observation!r:.60}"
        else:
            if flat.shape == (self.sizes[agent],) and np.count_nonzero(np.isfinite(flat)) == flat.size:
                return flat
            problem = f"of shape {list(np.shape(observation))}" if np.isfinite(flat).all() else "not finite"
        raise BadPlugin(
            f"an observation of agent {self.names[agent]!r} is {problem}, but its space is {space}"
        )

    def _action(self, agent: int, number: int) -> Any:
        """An agent that is idle, or whose choice is masked, plays a legal action at random."""
        name, choices = self.names[agent], self.choices[agent]
        sources = (self._raw[name], self.infos.get(name))
        masks = [
            told["action_mask"] for told in sources if isinstance(told, Mapping) and "action_mask" in told
        ]
        if masks and np.shape(masks[0]) != (choices.count,):
            raise BadPlugin(f"the action_mask of agent {name!r} must have an entry for each of its actions")
        if masks and np.any(masks[0]) and (number == IDLE or not masks[0][number]):
            number = int(self._random.choice(np.flatnonzero(masks[0])))
        elif number == IDLE:
            number = int(self._random.integers(choices.count))
        return choices[number]


def _dicts(hook: str, returned: Any, *names: str) -> tuple[Mapping[Any, Any], ...]:
    parts = tuple(returned) if isinstance(returned, tuple | list) else ()
    if len(parts) != len(names) or not all(isinstance(part, Mapping) for part in parts):
        raise BadPlugin(f"{hook} must return ({', '.join(names)}), each a dict by agent")
    return parts


def _reward(agent: Any, reward: Any) -> float:
    try:
        if math.isfinite(number := float(reward if isinstance(reward, float) else np.asarray(reward).item())):
            return number
    except (ValueError, TypeError):
        pass
    raise BadPlugin(f"a reward of agent {agent!r} is {reward!r:.60}, not one finite number")
