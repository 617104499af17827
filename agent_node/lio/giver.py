"""An agent's incentive network, and how it learns."""

import numpy as np

from agent_node.learners.actor_critic import ActorCritic, by_seed
from agent_node.learners.adam import Adam
from agent_node.learners.averages import mean_of, shares_of
from agent_node.learners.returns import lambda_returns
from agent_node.lio.recipient import Recipient
from agent_node.lio.settings import LioSettings
from agent_node.networks.batch import Batch
from agent_node.networks.mlp import Mlp
from agent_node.rollout import Rollout
from quidpro.arrays import Array, Bools, Floats, Ints


class Giver:
    """`moves` are the peers' actions as heard, [peer, step, seed, episode], and negative where none was."""

    def __init__(self, settings: LioSettings, learner: ActorCritic) -> None:
        seat, spaces, others = learner.seat, learner.spaces, learner.seat.plan.run.agents - 1
        self._settings, self._learner, self._gamma = settings, learner, seat.plan.game.gamma
        # Every other agent has its inputs and its output, so a trained network fits any topology.
        peers = np.array(seat.plan.peers(seat.role), int)
        self._places = peers - (peers > seat.agent)
        self._input_size = spaces.observation_size + others * spaces.action_count
        sizes = [self._input_size, *[settings.hidden] * settings.layers, max(others, 1)]
        self.network = Mlp(sizes, seat.dice("incentives"), "relu")
        self.adam = Adam(self.network)
        self._recipient = Recipient(learner)

    def incentives(self, observations: Array, moves: Ints) -> Floats:
        """[peer, step, seed, episode], given the agent's own observations, [step, seed, episode, feature]."""
        shares = _sigmoid(self.network.infer(self._inputs(observations, moves)))
        by_peer = shares.reshape(len(shares), len(observations), -1, shares.shape[-1]).transpose(3, 1, 0, 2)
        incentives: Floats = self._settings.max_incentive * by_peer[self._places]
        return incentives

    def advantages(self, rollout: Rollout) -> Floats:
        """[seed, row]: how much better than expected the game went for the giver, from each step on."""
        values = self._learner.values(rollout, slice(0, len(rollout.rewards)))[:-1]
        lam = self._learner.settings.gae_lambda
        returns = lambda_returns(rollout.rewards, values, rollout.active, self._gamma, lam)
        advantages, active = by_seed(returns - values), by_seed(rollout.active)
        # The critic also expects the incentives that the giver gets, which would leave an offset.
        centred: Floats = (advantages - mean_of(advantages, shares_of(active))[:, None]) * active
        return centred

    def gains(self, updates: Floats, trajectories: Array, heard: Bools, advantages: Floats) -> Floats:
        """[peer, step, seed, episode]: what the giver gains by a unit of each incentive, where it `heard`."""
        peers, seeds, _, steps, episodes, _ = trajectories.shape
        gains = np.zeros((peers, steps, seeds, episodes), np.float32)
        for peer in np.flatnonzero(heard.any(axis=1)):
            gains[peer] = self._recipient.reward_gradient(updates[peer], trajectories[peer], advantages)
        return np.where(heard[:, None, :, None], gains, 0)

    def gradient(self, observations: Array, moves: Ints, gains: Floats) -> Floats:
        """[seed, weight]: that of the loss, which is the incentives' discounted cost less their gains."""
        discounts = self._gamma ** np.arange(len(observations), dtype=np.float32)[:, None, None]
        of_incentives = (self._settings.cost * discounts - gains) * (moves >= 0)
        forward = self.network.forward_pass(self._inputs(observations, moves))
        shares, errors = _sigmoid(forward.outputs), np.zeros_like(forward.outputs)
        errors[..., self._places] = by_seed(np.moveaxis(of_incentives, 0, -1))
        return forward.weight_gradient(errors * self._settings.max_incentive * shares * (1 - shares))

    def _inputs(self, observations: Array, moves: Ints) -> Batch:
        """The observation, then each other agent's action as one-hot."""
        (steps, seeds, episodes, size), actions = observations.shape, self._learner.spaces.action_count
        inputs = np.zeros((seeds, steps, episodes, self._input_size), observations.dtype)
        inputs[..., :size] = observations.swapaxes(0, 1)
        peer, step, seed, episode = heard = np.nonzero(moves >= 0)
        inputs[seed, step, episode, size + self._places[peer] * actions + moves[heard]] = 1
        return Batch(inputs.reshape(seeds, -1, self._input_size))


def _sigmoid(logits: Floats) -> Floats:
    # The floor keeps `exp` within float32.
    shares: Floats = 1 / (1 + np.exp(-np.maximum(logits, -60)))
    return shares
