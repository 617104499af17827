"""A trained agent's policy, for use outside a run."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agent_node.rollout import Rollout
from env_server.pettingzoo import GameEnv
from orchestrator.config.sources import Folder
from orchestrator.experiments.borrowing.agents import changes_behaviour
from orchestrator.experiments.borrowing.trained import TrainedRun
from orchestrator.storage.paths import as_path
from orchestrator.worker.lone_agent import lone_agent
from quidpro.arrays import Array, unnest
from quidpro.errors import BadInput


def policy(run: Folder, agent: int | str = 0, seed: int | None = None) -> Policy:
    """The policy at the run's latest checkpoint. `seed` is one of the run's, by default its first."""
    trained = TrainedRun(as_path(run))
    settings = trained.plan.run
    if (number := str(agent).removeprefix("agent_")) not in trained.plan.agents:
        raise BadInput(f"{trained.run.path} has no agent {agent!r}, only 0 to {settings.agents - 1}")
    if changes_behaviour(name := settings.protocol.name):
        raise BadInput(
            f"under protocol={name}, what an agent sees or does depends on the protocol, "
            "so it cannot act alone; play it with `quidpro eval`"
        )
    return Policy(trained, int(number), settings.seed if seed is None else seed)


class Policy:
    """Samples actions as the agent did in training, on the CPU. Call it once for each step of the game."""

    def __init__(self, trained: TrainedRun, agent: int, seed: int) -> None:
        state = trained.state(f"{agent}/", [seed])
        self.learner = lone_agent(trained.plan, agent, seed, on_cpu=True).learner
        self.learner.restore(unnest(state, f"{agent}/learner"))
        self._run, self._epoch = trained.plan.run, trained.epoch
        self._shape = (trained.plan.game.observation_sizes[agent],)
        self.reset()

    def parallel_env(self) -> GameEnv:
        """The game with the settings that the agent was trained on."""
        return GameEnv(self._run.game.name, self._run.agents, **self._run.game.options)

    def reset(self) -> None:
        """Starts an episode, for a network or a history that remembers the earlier steps."""
        self._epoch, self._step = self._epoch + 1, 0
        self._rollout = Rollout(self.learner.seat, self.learner.spaces, self._epoch, "float32")
        self.learner.begin(self._rollout)

    def __call__(self, observation: ArrayLike, info: Mapping[str, Any] | None = None) -> int | Array:
        """An action, given what `parallel_env` tells the agent. `info` may hold an `action_mask`."""
        rollout, step = self._see(observation)
        if info and (mask := info.get("action_mask")) is not None:
            rollout.allow(step, slice(None), np.asarray(mask, bool))
        rollout.actions[step] = self.learner.act(rollout, step)
        action: Array = rollout.actions[step, 0, 0]
        return action.clip(-1, 1) if self.learner.spaces.continuous else int(action)

    def wait(self, observation: ArrayLike | None = None) -> None:
        """Passes a step in which the agent is out of the game, as a memory or a history must."""
        rollout, step = self._see(np.zeros(self._shape) if observation is None else observation)
        rollout.active[step], rollout.playing = False, rollout.active[None]

    def _see(self, observation: ArrayLike) -> tuple[Rollout, int]:
        if (shape := np.shape(observation)) != self._shape:
            raise BadInput(f"the observation has the shape {shape}, and the agent's have {self._shape}")
        if self._step == len(self._rollout.active):
            self.reset()
        self._rollout.see(self._step, np.asarray(observation))
        self._step += 1
        return self._rollout, self._step - 1
