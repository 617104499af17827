"""Plans and proposals by number, and the actions that they stand for."""

import numpy as np

from quidpro.arrays import Bools, Floats, Ints
from quidpro.plan import GameSpec

# In place of a plan, proposal, commitment or action that was not heard.
UNKNOWN = -1


class ActionPlans:
    """An agent's plans are numbered by their actions, as digits with the first step's in front.

    Its proposals are its plans and then, if `conditional`, each plan again as a conditional one that
    holds at a step only if nobody defects at that step. Pure defection needs no such copy.
    Terms are everyone's actions under a joint plan or proposal: [agent, step, ...].
    """

    def __init__(self, game: GameSpec, steps: int, conditional: bool = False) -> None:
        self.steps, self.agents, self.conditional = steps, len(game.action_counts), conditional
        self._defections = np.array(game.defections or (), np.int16)
        plans = [np.indices((count,) * steps).reshape(steps, -1) for count in game.action_counts]
        self.plan_counts = np.array([table.shape[1] for table in plans])
        self.proposal_counts = 2 * self.plan_counts - 1 if conditional else self.plan_counts
        # [agent, step, proposal], with a last column for `UNKNOWN` to point at.
        self._actions = np.full((self.agents, steps, self.proposal_counts.max() + 1), UNKNOWN, np.int16)
        for agent, table in enumerate(plans):
            conditionals = (table != self._defections[agent]).any(axis=0) if conditional else []
            self._actions[agent, :, : self.proposal_counts[agent]] = np.hstack(
                [table, table[:, conditionals]]
            )
        self._one_hot = np.eye(max(game.action_counts) + 1, dtype=np.float32)[:, :-1].copy()
        self.feature_size = self.agents * steps * max(game.action_counts)

    def actions(self, agent: int, plans: Ints) -> Ints:
        """[step, ...]: what an agent does under its plans."""
        actions: Ints = self._actions[agent].take(plans, axis=1)
        return actions

    def allowed(self, agent: int, allowed: Bools) -> Bools:
        """[..., proposal]: those whose first action a mask, [..., action], allows. The plans come first."""
        return allowed[..., self._actions[agent, 0, : self.proposal_counts[agent]]]

    def best(self, agent: int, scores: Floats, allowed: Bools | None) -> Ints:
        """The plan or proposal with the highest score, [..., choice], of those that a mask allows."""
        if allowed is not None:
            scores = np.where(self.allowed(agent, allowed)[..., : scores.shape[-1]], scores, -np.inf)
        choices: Ints = scores.argmax(axis=-1)
        return choices

    def defection(self, agent: int) -> int:
        """The plan that defects at every step."""
        return int((self._actions[agent] == self._defections[agent]).all(axis=0).argmax())

    def terms(self, choices: Ints) -> Ints:
        """Resolves joint plans or proposals, [agent, ...], to the most conditions that hold together."""
        terms = np.array([self.actions(agent, own) for agent, own in enumerate(choices)])
        if not self.conditional:
            return terms
        by_agent = (-1, *[1] * choices.ndim)
        defections = self._defections.reshape(by_agent)
        conditional = choices[:, None] >= self.plan_counts.reshape(by_agent)
        return np.where(conditional & (terms == defections).any(axis=0), defections, terms)

    def alternatives(self, choices: Ints, agent: int, count: int) -> Ints:
        """[agent, step, choice, ...]: the terms had one agent made each of its `count` choices."""
        varied = np.repeat(choices[:, None], count, axis=1)
        varied[agent] = np.arange(count).reshape(-1, *[1] * (choices.ndim - 1))
        return self.terms(varied)

    def features(self, terms: Ints) -> Floats:
        """[..., feature]: every action of the terms, one-hot. An unknown action is all zeros."""
        actions = terms.reshape(self.agents * self.steps, -1).T
        features: Floats = self._one_hot.take(actions, axis=0).reshape(*terms.shape[2:], -1)
        return features
