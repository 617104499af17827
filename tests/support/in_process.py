"""Whole runs within this process, whose roles a test can look into."""

import numpy as np

from agent_node.agent import Agent
from agent_node.mediator.role import Mediator
from env_server.games.stateless import PublicGoods
from env_server.server import EnvServer
from quidpro import Learner, Outcome
from tests.support.runs import memory_meshes, plan_for, together


class Stage:
    def __init__(self, words):
        self.plan = plan = plan_for(f"transport=memory {words}")
        kinds = {"env": EnvServer, "mediator": Mediator}
        self.roles = {
            name: kinds.get(name, Agent)(plan, plan.run.all_seeds, mesh)
            for name, mesh in memory_meshes(plan).items()
        }
        self.epoch = 0

    def play(self, epochs=1):
        """Returns the last epoch's figures, by role."""
        for self.epoch in range(self.epoch + 1, self.epoch + 1 + epochs):  # noqa: B020
            figures = together(*(role.play(self.epoch) for role in self.roles.values()))
        return dict(zip(self.roles, figures, strict=True))

    def rollout(self, agent):
        """Needs `learner=RECORDER`."""
        return self.roles[str(agent)].learner.rollout


class Recorder(Learner):
    """Acts at random among what is allowed, and keeps the rollout."""

    def act(self, rollout, step):
        self.rollout = rollout
        scores = self.seat.dice(f"step {step}", rollout.epoch).uniform(
            self.seat.batch[1], self.spaces.action_count
        )
        return (scores + (0 if rollout.allowed is None else rollout.allowed[step])).argmax(axis=-1)


class Brief(PublicGoods):
    """Episode n ends after n + 1 steps."""

    def reset(self, dice, episodes):
        super().reset(dice, episodes)
        self._left = np.arange(1, episodes + 1)

    def step(self, actions):
        self._left = self._left - 1
        return Outcome(super().step(actions).rewards, np.broadcast_to(self._left == 0, actions.shape))


RECORDER, BRIEF = f"{__name__}:Recorder", f"{__name__}:Brief"
