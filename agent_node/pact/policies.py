"""A learner for each rule of transfer, and one for none: the threat that makes refusing costly."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from agent_node.learners.base import Learner
from agent_node.rollout import Rollout
from quidpro.arrays import Array, Bools, Figures, State, nest, ratio, unnest


class EpisodesOf(Rollout):
    """A view of a rollout as it fills, in which the agent plays only some of the [seed, episode]."""

    def __init__(self, rollout: Rollout, episodes: Bools) -> None:
        self._rollout, self.episodes = rollout, episodes

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._rollout, name)
        return value * self.episodes if name in ("active", "rewards", "shaped") else value


class Policies:
    """Separate networks, so that the large gradients under one rule do not drown those under another."""

    def __init__(self, threat: Learner, rules: Sequence[str]) -> None:
        kind = type(threat)
        self._by_name = {rule: kind(threat.settings, threat.seat.part(rule), threat.spaces) for rule in rules}
        # By the rules' numbers.
        self.learners = [threat, *self._by_name.values()]

    def begin(self, rollout: Rollout) -> None:
        """Call it once the rules in force are known. A learner without an episode does no work."""
        self._playing = [
            (learner, EpisodesOf(rollout, episodes))
            for number, learner in enumerate(self.learners)
            if (episodes := rollout.rule == number).any()
        ]
        for learner, own in self._playing:
            learner.begin(own)

    def act(self, rollout: Rollout, step: int) -> Array:
        actions: Array = rollout.actions[step]
        for learner, own in self._playing:
            actions[own.episodes] = learner.act(own, step)[own.episodes]
        return actions

    def update(self) -> Figures:
        """Returns the learners' figures, as means over the episodes."""
        sums: Figures = {}
        counts: Figures = {}
        for learner, own in self._playing:
            for name, figure in learner.update(own).items():
                episodes = own.episodes.sum(axis=1) * ~np.isnan(figure)
                sums[name] = sums.get(name, 0) + np.where(episodes > 0, figure, 0) * episodes
                counts[name] = counts.get(name, 0) + episodes
        return {name: ratio(sums[name], counts[name]) for name in sums}

    def state(self) -> State:
        """Without the threat, which the agent saves as its own learner."""
        return nest(**{rule: learner.state() for rule, learner in self._by_name.items()})

    def restore(self, state: State) -> None:
        for rule, learner in self._by_name.items():
            learner.restore(unnest(state, rule))
