"""The independent actor-critic of MATE's experiments, with optional GAE and entropy."""

import contextlib
from collections.abc import Iterator

import numpy as np
import torch

from agent_node.learners.adam import Adam
from agent_node.learners.averages import shares_of, standardised
from agent_node.learners.base import Learner
from agent_node.learners.distributions import GaussianSampler, categorical, gaussian
from agent_node.learners.losses import masked_mean, policy_loss, value_loss
from agent_node.learners.returns import lambda_returns, linear_decay
from agent_node.learners.sampling import Sampler
from agent_node.learners.settings import ActorCriticSettings
from agent_node.learners.softmax import softmax
from agent_node.networks.batch import Batch
from agent_node.networks.building import build_network
from agent_node.networks.recurrent import RecurrentStack, RunningOutputs
from agent_node.rollout import Rollout
from agent_node.seat import Seat, Spaces
from quidpro.arrays import Array, Bools, Figures, Floats, State, nest, ratio, unnest


class ActorCritic(Learner):
    """In an update, tensors are [seed, row], with a row for every step of every episode."""

    Settings = ActorCriticSettings

    def __init__(self, settings: ActorCriticSettings, seat: Seat, spaces: Spaces) -> None:
        super().__init__(settings, seat, spaces)
        outputs = spaces.action_count * (2 if spaces.continuous else 1)
        self.actor = build_network("actor", settings, seat, spaces, outputs)
        self.critic = build_network("critic", settings, seat, spaces, 1)
        self.actor_adam = Adam(self.actor, settings.max_grad_norm)
        self.critic_adam = Adam(self.critic, settings.max_grad_norm)

    def begin(self, rollout: Rollout) -> None:
        sampler = GaussianSampler if self.spaces.continuous else Sampler
        self._sampler = sampler(self.seat, rollout, self.spaces.action_count)
        self._judged: tuple[Batch, torch.Tensor] | None = None
        self._acted_at: int | None = None
        # V before each step, known for the first `_valued` of them.
        self._values, self._valued = np.zeros(rollout.observations.shape[:3], np.float32), 0
        # Where a recurrent actor and critic stand in the episodes.
        self._running_actor, self._running_critic = (
            RunningOutputs(network, rollout) if isinstance(network, RecurrentStack) else None
            for network in (self.actor, self.critic)
        )
        self.actor.begin(rollout.epoch)
        self.critic.begin(rollout.epoch)

    def act(self, rollout: Rollout, step: int) -> Array:
        if self._running_actor:
            return self._sampler.sample(step, self._running_actor.at(slice(step, step + 1))[0])
        self._acted_at, self._acted_on = step, Batch(rollout.observations[step])
        return self._sampler.sample(step, self.actor.infer(self._acted_on))

    def probabilities(self, rollout: Rollout, step: int) -> Floats:
        if self._running_actor:
            return softmax(self._running_actor.at(slice(step, step + 1))[0].T).T
        return softmax(self.actor.infer(Batch(rollout.observations[step])).T).T

    def values(self, rollout: Rollout, steps: slice) -> Floats:
        if steps == slice(0, len(rollout.rewards)):
            return self._by_step(self._judge(rollout)[1].detach().numpy())
        if self._running_critic:
            return self._running_critic.at(slice(steps.start, steps.stop + 1))[..., 0]
        first, self._valued = self._valued, max(self._valued, steps.stop + 1)
        # With a window of one step, all that is new is what the actor has just seen.
        if first == steps.stop == self._acted_at:
            self._values[first] = self.critic.infer(self._acted_on)[..., 0]
        elif first < self._valued:
            new = Batch(by_seed(rollout.observations[first : self._valued]))
            self._values[first : self._valued] = self._by_step(self.critic.infer(new))
        return self._values[steps.start : steps.stop + 1]

    def update(self, rollout: Rollout) -> Figures:
        self.begin_update(rollout)
        settings = self.settings
        fade = linear_decay(self.seat.stage(rollout.epoch), 1, settings.decay_to, settings.decay_epochs)
        played, active = rollout.played(), torch.from_numpy(by_seed(rollout.active))
        chose = torch.from_numpy(by_seed(rollout.chose()))
        with self.training_mode():
            inputs, values = self._judge(rollout)
            # The inputs go on past the last step, to the observation after it.
            rows = active.shape[1]
            values = values[:, :rows]
            returns = self.returns(rollout, values)
            critic_loss = value_loss(values, returns)
            self.critic_adam.minimise(masked_mean(critic_loss, active), settings.lr * fade, played)

            advantages = self.advantages(returns, self.critic.infer(inputs)[:, :rows, 0], chose.numpy())
            log_chosen, entropy = self.policy(rollout, self.actor(inputs))
            objective = actor_loss = policy_loss(log_chosen, advantages) * chose
            # Even with a weight of 0, autograd would go through the entropy.
            if settings.entropy:
                objective = actor_loss - settings.entropy * fade * entropy * chose
            self.actor_adam.minimise(objective.sum(1), settings.lr * fade, played)
        return (
            means(chose, actor_loss=actor_loss)
            | means(active, critic_loss=critic_loss)
            | means(chose, entropy=entropy)
        )

    def begin_update(self, rollout: Rollout) -> None:
        """Gives networks that draw random numbers, as dropout does, the update's own streams."""
        self.actor.begin_update(rollout.epoch)
        self.critic.begin_update(rollout.epoch)

    def inputs(self, rollout: Rollout) -> Batch:
        """The epoch's observations, with the one after the last step, for the actor and the critic."""
        seen = np.zeros(rollout.observations.shape[:3], bool)
        seen[:-1] = rollout.active
        seen[1:] |= rollout.active
        return Batch(by_seed(rollout.observations), self.seat.batch[1], by_seed(seen))

    def returns(self, rollout: Rollout, values: torch.Tensor) -> torch.Tensor:
        """The critic's targets, given its estimates."""
        gamma, lam = self.seat.plan.game.gamma, self.settings.gae_lambda
        estimates = self._by_step(values.detach().numpy())
        return torch.from_numpy(
            by_seed(lambda_returns(rollout.shaped, estimates, rollout.active, gamma, lam))
        )

    def advantages(self, returns: torch.Tensor, values: Floats, active: Bools) -> torch.Tensor:
        advantages = returns - torch.from_numpy(values)
        if not self.settings.normalise:
            return advantages
        return torch.from_numpy(standardised(advantages.numpy(), shares_of(active)))

    def policy(self, rollout: Rollout, outputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """From the actor's outputs: the log-probability of each action taken, and the entropy there."""
        actions = by_seed(rollout.actions)
        allowed = None if rollout.allowed is None else by_seed(rollout.allowed)
        return self._likelihood(outputs[:, : actions.shape[1]], actions, allowed)

    @contextlib.contextmanager
    def training_mode(self) -> Iterator[None]:
        """Dropout and batch normalisation act within this, and nowhere else."""
        networks = [network.train() for network in (self.actor, self.critic) if network.has_training_mode]
        if self.critic.has_training_mode:
            self._judged = None
        yield
        self._judged = None
        for network in networks:
            network.eval()

    def state(self) -> State:
        return nest(actor=self.actor_adam.state(), critic=self.critic_adam.state())

    def restore(self, state: State) -> None:
        self.actor_adam.restore(unnest(state, "actor"))
        self.critic_adam.restore(unnest(state, "critic"))

    def _likelihood(
        self, outputs: torch.Tensor, actions: Array, allowed: Bools | None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        return (
            gaussian(outputs, actions) if self.spaces.continuous else categorical(outputs, actions, allowed)
        )

    def _judge(self, rollout: Rollout) -> tuple[Batch, torch.Tensor]:
        """The whole epoch's inputs and values. A protocol and the update share this one pass."""
        if self._judged is None:
            inputs = self.inputs(rollout)
            self._judged = inputs, self.critic(inputs)[..., 0]
        return self._judged

    def _by_step(self, rows: Floats) -> Floats:
        seeds, episodes = self.seat.batch
        return rows.reshape(seeds, -1, episodes).swapaxes(0, 1)


def by_seed(array: Array) -> Array:
    """[step, seed, episode, ...] as [seed, row, ...]."""
    steps, seeds, episodes, *rest = array.shape
    return np.ascontiguousarray(array.swapaxes(0, 1)).reshape(seeds, steps * episodes, *rest)


def means(active: torch.Tensor, **terms: torch.Tensor) -> Figures:
    """Each term's mean over a seed's active rows."""
    rows = active.numpy()
    return {
        name: ratio((term.detach().numpy() * rows).sum(axis=1), rows.sum(axis=1))
        for name, term in terms.items()
    }
