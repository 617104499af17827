"""Presents an environment of any convention as a PettingZoo parallel one."""

from typing import Any

import gymnasium
from pettingzoo.utils import aec_to_parallel

from env_server.adapters.conventions.tuples import TupleEnv
from env_server.adapters.conventions.turn_based import TurnBasedEnv
from quidpro.plugins.checks import BadPlugin


def as_parallel(env: Any) -> Any:
    """What is returned has `possible_agents`, `agents`, both spaces by agent, `reset` and `step`."""
    if isinstance(env, gymnasium.Env) and not hasattr(env, "possible_agents"):
        return TupleEnv(env)
    for needed in ("possible_agents", "observation_space", "action_space", "reset", "step"):
        if not hasattr(env, needed):
            raise BadPlugin(
                f"its {type(env).__name__} has no `{needed}`, so it is no PettingZoo or Gymnasium environment"
            )
    if not hasattr(env, "agent_iter"):
        return env
    simultaneous = getattr(env, "metadata", {}).get("is_parallelizable")
    return aec_to_parallel(env) if simultaneous else TurnBasedEnv(env)
