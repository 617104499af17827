"""A giver's copy of another agent's policy, and the gradient through that agent's update."""

import numpy as np

from agent_node.learners import softmax
from agent_node.learners.actor_critic import ActorCritic
from agent_node.learners.returns import reward_gradient
from agent_node.lio.trajectories import FORBIDDEN, TAKEN
from agent_node.networks.batch import Batch
from agent_node.networks.building import build_network
from agent_node.networks.mlp import Mlp
from quidpro.arrays import Array, Floats, ordered_sum


class Recipient:
    """Stands for one peer after another, since all have the giver's own kind of actor."""

    def __init__(self, learner: ActorCritic) -> None:
        settings, spaces = learner.settings.model_copy(update={"device": "cpu"}), learner.spaces
        actor = build_network("recipient", settings, learner.seat, spaces, spaces.action_count)
        assert isinstance(actor, Mlp)
        self._actor, self._features = actor, spaces.observation_size
        self._gamma, self._lambda = learner.seat.plan.game.gamma, settings.gae_lambda

    def reward_gradient(self, update: Floats, trajectories: Array, advantages: Floats) -> Floats:
        """[step, seed, episode]: the gradient of Σ A′ log π(a′ | o′; θ′) by the rewards that led to θ′.

        `update` is [seed, 3, weight]: the weights θ and θ′, and the step sizes between them.
        `trajectories` is [seed, 2, ...], played with θ and θ′. The giver's `advantages` A′ are [seed, row].
        """
        (before, after, step_sizes), (first, second) = update.swapaxes(0, 1), trajectories.swapaxes(0, 1)
        self._actor.assign(after)
        forward = self._actor.forward_pass(self._observations(second))
        errors = self._scores(forward.outputs, second) * advantages[:, None]
        direction = forward.weight_gradient(errors.mT) * step_sizes

        # θ′ holds step_sizes · Σ G ∇log π(a | o; θ), so each return G counts by the slope of its log π in
        # that direction. Forward mode finds all of them in one pass, with no second derivative.
        self._actor.assign(before)
        logits, slopes = self._actor.directional_derivative(self._observations(first), direction)
        of_returns = ordered_sum((self._scores(logits, first) * slopes.mT).swapaxes(0, 1))
        active = (self._marks(first) == TAKEN).any(axis=1)
        of_returns, active = (rows.reshape(first.shape[:3]).swapaxes(0, 1) for rows in (of_returns, active))
        return reward_gradient(of_returns, active, self._gamma, self._lambda)

    def _observations(self, trajectory: Array) -> Batch:
        return Batch(_rows(trajectory)[..., : self._features])

    def _marks(self, trajectory: Array) -> Array:
        """[seed, action, row], since numpy is slow over a short last axis."""
        return np.ascontiguousarray(_rows(trajectory)[..., self._features :].mT)

    def _scores(self, logits: Floats, trajectory: Array) -> Floats:
        """[seed, action, row]: the gradient of log π(a) by the logits, or 0 where no action was taken."""
        marks = self._marks(trajectory)
        logits = np.where(marks == FORBIDDEN, softmax.FORBIDDEN, np.ascontiguousarray(logits.mT))
        policy, taken = softmax.softmax(logits.swapaxes(0, 1)).swapaxes(0, 1), marks == TAKEN
        scores: Floats = taken - policy * taken.any(axis=1, keepdims=True)
        return scores


def _rows(trajectory: Array) -> Array:
    return trajectory.reshape(len(trajectory), -1, trajectory.shape[-1])
