"""One PettingZoo environment, seen as arrays with a place for each of its possible agents."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from env_server.adapters.actions import Actions
from env_server.adapters.scaling import Scale
from quidpro.arrays import Bools, Floats
from quidpro.plan import IDLE
from quidpro.plugins.checks import BadPlugin

MASK_KEYS = ("action_mask", "action_masks")
# Where an observation that comes with a mask keeps the rest: in PettingZoo, and in RLlib's examples.
VIEW_KEYS = ("observation", "observations", "obs")


class EnvCopy:
    """After `reset` and `step`, each list has an entry for every possible agent."""

    def __init__(self, env: Any, scales: Sequence[Scale | None] = ()) -> None:
        if hasattr(env, "agent_iter"):
            raise BadPlugin("it is a turn-based (AEC) environment; name its `parallel_env` instead")
        for needed in ("possible_agents", "observation_space", "action_space", "reset", "step"):
            if not hasattr(env, needed):
                raise BadPlugin(
                    f"its {type(env).__name__} has no `{needed}`, so it is no PettingZoo parallel environment"
                )
        self.env, self.names = env, list(env.possible_agents)
        self.actions = [Actions(name, env.action_space(name)) for name in self.names]
        self.spaces = [env.observation_space(name) for name in self.names]
        self.sizes = [spaces.flatdim(space) for space in self.spaces]
        self._scales = scales or [None] * len(self.names)
        self._blanks: list[Floats] = [np.zeros(size, np.float32) for size in self.sizes]

    def reset(self, seed: int) -> None:
        self._random = np.random.default_rng([seed, 1])
        observations, infos = _dicts("reset()", self.env.reset(seed=seed), "observations", "infos")
        self.observations, self.playing = self._blanks.copy(), [False] * len(self.names)
        self.terminated, self.truncated = [False] * len(self.names), [False] * len(self.names)
        self._read(observations, infos, set(self.env.agents))
        if self.over:
            raise BadPlugin("reset() left `agents` empty")

    def step(self, actions: Sequence[int]) -> list[float]:
        """Returns the rewards."""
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
            if plays and (mask := _find_mask(observations[name], infos.get(name))) is not None:
                self.masks[agent] = self.actions[agent].allowed(mask)
        self.over = not any(self.playing)

    def _flatten(self, agent: int, observation: Any) -> Floats:
        space = self.spaces[agent]
        if isinstance(observation, dict):
            observation = _unwrapped(observation, space)
        try:
            flat = np.asarray(spaces.flatten(space, observation), np.float32)
        except (ValueError, TypeError, LookupError):
            problem = f"{observation!r:.60}"
        else:
            if flat.shape == (self.sizes[agent],) and np.count_nonzero(np.isfinite(flat)) == flat.size:
                return (flat - scale[0]) / scale[1] if (scale := self._scales[agent]) else flat
            problem = f"of shape {list(np.shape(observation))}" if np.isfinite(flat).all() else "not finite"
        raise BadPlugin(
            f"an observation of agent {self.names[agent]!r} is {problem}, but its space is {space}"
        )

    def _action(self, agent: int, number: int) -> Any:
        """An environment has no action that stands for none, so an idle agent plays a legal one at random."""
        actions = self.actions[agent]
        if number == IDLE and agent in self.masks:
            number = int(self._random.choice(np.flatnonzero(self.masks[agent])))
        elif number == IDLE:
            number = int(self._random.integers(actions.count))
        return actions[number]


def _find_mask(observation: Any, info: Any) -> Any:
    for told in (observation, info):
        if isinstance(told, Mapping):
            for key in MASK_KEYS:
                if (mask := told.get(key)) is not None:
                    return mask
    return None


def _unwrapped(observation: Mapping[Any, Any], space: spaces.Space[Any]) -> Any:
    """PettingZoo's tutorial puts a mask beside the observation, and declares only the latter's space."""
    if isinstance(space, spaces.Dict) and observation.keys() >= space.spaces.keys():
        return observation
    return next((observation[key] for key in VIEW_KEYS if key in observation), observation)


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
