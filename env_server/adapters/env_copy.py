"""One environment, seen as arrays with a place for each of its possible agents."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from env_server.adapters.actions import Actions, read_actions
from env_server.adapters.conventions import as_parallel
from env_server.adapters.observations import MAPPING, find_mask, unwrapped
from env_server.adapters.scaling import Scale
from quidpro.arrays import Bools, Floats
from quidpro.plan import IDLE
from quidpro.plugins.checks import BadPlugin


class EnvCopy:
    """After `reset` and `step`, each list has an entry for every possible agent."""

    def __init__(self, env: Any, scales: Sequence[Scale | None] = ()) -> None:
        self.original, self.env = env, (env := as_parallel(env))
        self.names = list(env.possible_agents)
        self.actions = [read_actions(name, env.action_space(name)) for name in self.names]
        discrete = {
            isinstance(actions, Actions): name for name, actions in zip(self.names, self.actions, strict=True)
        }
        if len(discrete) > 1:
            raise BadPlugin(
                f"agent {discrete[True]!r} has discrete actions and agent {discrete[False]!r} "
                "continuous ones, but all agents of a game must have the same kind"
            )
        self.continuous = False in discrete
        self.spaces = [env.observation_space(name) for name in self.names]
        self.sizes = [spaces.flatdim(space) for space in self.spaces]
        # Gymnasium's own function for each kind of space, looked up once.
        self._flatteners = [spaces.flatten.dispatch(type(space)) for space in self.spaces]
        self._scales = scales or [None] * len(self.names)
        self._blanks: list[Floats] = [np.zeros(size, np.float32) for size in self.sizes]

    def reset(self, seed: int) -> None:
        self._seed = seed
        self._random: np.random.Generator | None = None
        observations, infos = _dicts("reset()", self.env.reset(seed=seed), "observations", "infos")
        self.observations, self.playing = self._blanks.copy(), [False] * len(self.names)
        self.terminated, self.truncated = [False] * len(self.names), [False] * len(self.names)
        self._read(observations, infos, set(self.env.agents))
        if self.over:
            raise BadPlugin("reset() left `agents` empty")

    def step(self, actions: Sequence[Any]) -> list[float]:
        """Takes each agent's number, or its vector if actions are continuous. Returns the rewards."""
        chosen = {
            name: self._action(agent, actions[agent])
            for agent, name in enumerate(self.names)
            if self.playing[agent]
        }
        observations, rewards, terminations, truncations, infos = _dicts(
            "step()", self.env.step(chosen), "observations", "rewards", "terminations", "truncations", "infos"
        )
        listed, was_listed = set(self.env.agents), self._listed
        for agent, name in enumerate(self.names):
            # Some environments keep an agent listed after its end, and say no more about it.
            if name in terminations or name in truncations or name not in was_listed:
                self.terminated[agent] = bool(terminations.get(name))
                self.truncated[agent] = bool(truncations.get(name))
        self._read(observations, infos, listed)
        self.infos = [info for name, info in infos.items() if name in chosen or name not in self.names]
        if self.over:
            self.terminated = [
                ended or not cut for ended, cut in zip(self.terminated, self.truncated, strict=True)
            ]
        return [_reward(name, rewards.get(name, 0)) if name in chosen else 0 for name in self.names]

    def _read(self, observations: Mapping[Any, Any], infos: Mapping[Any, Any], listed: set[Any]) -> None:
        self._listed = listed
        # What each agent that plays may choose, if it was given a mask.
        self.masks: dict[int, Bools] = {}
        for agent, name in enumerate(self.names):
            played = self.playing[agent]
            plays = self.playing[agent] = name in listed and not (
                self.terminated[agent] or self.truncated[agent]
            )
            if not (played or plays):
                self.observations[agent] = self._blanks[agent]
            elif name in observations:
                self.observations[agent] = self._flatten(agent, observations[name])
            elif plays:
                raise BadPlugin(f"agent {name!r} is playing, and got no observation")
            mask = find_mask(observations[name], infos.get(name)) if plays else None
            if mask is not None and isinstance(actions := self.actions[agent], Actions):
                self.masks[agent] = actions.allowed(mask)
        self.over = not any(self.playing)

    def _flatten(self, agent: int, observation: Any) -> Floats:
        space = self.spaces[agent]
        if isinstance(observation, dict):
            observation = unwrapped(observation, space)
        try:
            flat = np.asarray(self._flatteners[agent](space, observation), np.float32)
        except ValueError, TypeError, LookupError:
            problem = f"{observation!r:.60}"
        else:
            if flat.shape == (self.sizes[agent],) and np.count_nonzero(np.isfinite(flat)) == flat.size:
                return (flat - scale[0]) / scale[1] if (scale := self._scales[agent]) else flat
            problem = f"of shape {list(np.shape(observation))}" if np.isfinite(flat).all() else "not finite"
        raise BadPlugin(
            f"an observation of agent {self.names[agent]!r} is {problem}, but its space is {space}"
        )

    def _action(self, agent: int, choice: Any) -> Any:
        """An environment has no action that stands for none, so an idle agent plays a legal one at random."""
        actions = self.actions[agent]
        if choice != IDLE:
            return actions[choice]
        self._random = self._random or np.random.default_rng([self._seed, 1])
        if not isinstance(actions, Actions):
            return actions[self._random.uniform(-1, 1, actions.count)]
        if agent in self.masks:
            return actions[int(self._random.choice(np.flatnonzero(self.masks[agent])))]
        return actions[int(self._random.integers(actions.count))]


def _dicts(hook: str, returned: Any, *names: str) -> tuple[Mapping[Any, Any], ...]:
    parts = tuple(returned) if isinstance(returned, (tuple, list)) else ()
    if len(parts) != len(names) or not all(isinstance(part, MAPPING) for part in parts):
        raise BadPlugin(f"{hook} must return ({', '.join(names)}), each a dict by agent")
    return parts


def _reward(agent: Any, reward: Any) -> float:
    try:
        if math.isfinite(number := float(reward if isinstance(reward, float) else np.asarray(reward).item())):
            return number
    except ValueError, TypeError:
        pass
    raise BadPlugin(f"a reward of agent {agent!r} is {reward!r:.60}, not one finite number")
