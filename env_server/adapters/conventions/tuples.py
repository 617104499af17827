"""Gymnasium's multi-agent convention: one `Env`, whose spaces, observations and rewards are tuples."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from env_server.adapters.actions import read_actions
from env_server.adapters.observations import find_mask
from env_server.adapters.pictures import picture_first
from quidpro.plugins.checks import BadPlugin

ByAgent = dict[Any, Any]


class TupleEnv:
    """Agents are named by their places in the tuples. A single reward or flag holds for all of them."""

    def __init__(self, env: Any) -> None:
        self._env, seen, chosen = env, env.observation_space, env.action_space
        if not (isinstance(seen, Sequence) and isinstance(chosen, Sequence) and len(seen) == len(chosen)):
            raise BadPlugin(
                "a Gymnasium environment needs observation and action spaces that are Tuples "
                f"with a space for each agent, and it has {seen!s:.80} and {chosen!s:.80}"
            )
        self.possible_agents = list(range(len(chosen)))
        self._seen, self._chosen = list(map(picture_first, seen)), list(chosen)
        self.max_cycles = _time_limit(env)

    def observation_space(self, agent: int) -> spaces.Space[Any]:
        return self._seen[agent]

    def action_space(self, agent: int) -> Any:
        return self._chosen[agent]

    def reset(self, seed: int) -> tuple[ByAgent, ByAgent]:
        observations, info = _parts("reset()", self._env.reset(seed=seed), "observations", "info")
        self.agents = self.possible_agents
        return self._each("observations", observations), self._infos(info)

    def step(self, actions: ByAgent) -> tuple[ByAgent, ...]:
        joint = tuple(actions[a] if a in actions else self._filler(a) for a in self.possible_agents)
        observations, rewards, terminated, truncated, info = _parts(
            "step()", self._env.step(joint), "observations", "rewards", "terminated", "truncated", "info"
        )
        terminated, truncated = self._shared("terminated", terminated), self._shared("truncated", truncated)
        self.agents = [agent for agent in self.agents if not (terminated[agent] or truncated[agent])]
        rewards = self._shared("rewards", rewards)
        return self._each("observations", observations), rewards, terminated, truncated, self._infos(info)

    def _filler(self, agent: int) -> Any:
        """The tuple needs an action even from an agent that is done."""
        return read_actions(agent, self._chosen[agent]).filler()

    def _infos(self, info: Any) -> ByAgent:
        if not isinstance(info, Mapping):
            return self._each("infos", info)
        masks = {} if (mask := find_mask(info)) is None else self._each("action_mask", mask)
        return {None: info} | {agent: {"action_mask": own} for agent, own in masks.items()}

    def _shared(self, what: str, values: Any) -> ByAgent:
        if isinstance(values, tuple | list) or np.ndim(values):
            return self._each(what, values)
        return dict.fromkeys(self.possible_agents, values)

    def _each(self, what: str, values: Any) -> ByAgent:
        count = len(self.possible_agents)
        if not (isinstance(values, tuple | list) or np.ndim(values)) or len(values) != count:
            raise BadPlugin(f"its {what} must have an entry for each of {count} agents, not {values!r:.60}")
        return dict(enumerate(values))


def _time_limit(env: Any) -> int | None:
    """Gymnasium's own limit, or else the attributes in which lbforaging and rware keep theirs."""
    own = [getattr(env.unwrapped, name, None) for name in ("_max_episode_steps", "max_steps")]
    limits = [env.spec and env.spec.max_episode_steps, *own]
    return next((int(limit) for limit in limits if isinstance(limit, numbers.Integral)), None)


def _parts(hook: str, returned: Any, *names: str) -> Sequence[Any]:
    if not isinstance(returned, tuple | list) or len(returned) != len(names):
        raise BadPlugin(f"{hook} must return ({', '.join(names)})")
    return returned
