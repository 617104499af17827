"""The independent actor-critic of MATE's experiments, with optional GAE and entropy."""

import functools

import numpy as np
import torch

from agent_node.learners.adam import Adam
from agent_node.learners.base import Learner
from agent_node.learners.batch import Batch
from agent_node.learners.gradients import shares_of, standardised
from agent_node.learners.networks import Mlp
from agent_node.learners.returns import lambda_returns, linear_decay
from agent_node.learners.sampling import Sampler
from agent_node.learners.settings import ActorCriticSettings
from agent_node.learners.softmax import FORBIDDEN
from agent_node.rollout import Rollout
from agent_node.seat import Seat, Spaces
from quidpro.arrays import Array, Figures, Floats, Ints, State, nest, ratio, unnest


class ActorCritic(Learner):
    Settings = ActorCriticSettings

    def __init__(self, settings: ActorCriticSettings, seat: Seat, spaces: Spaces) -> None:
        super().__init__(settings, seat, spaces)
        sizes = [spaces.observation_size, *[settings.hidden] * settings.layers]
        self.actor = Mlp([*sizes, spaces.action_count], seat.dice("actor"), settings.activation)
        self.critic = Mlp([*sizes, 1], seat.dice("critic"), settings.activation)
        self.actor_adam = Adam(self.actor, settings.max_grad_norm)
        self.critic_adam = Adam(self.critic, settings.max_grad_norm)

    def begin(self, rollout: Rollout) -> None:
        self._sampler = Sampler(self.seat, rollout, self.spaces.action_count)
        self._judged: tuple[Batch, torch.Tensor] | None = None
        self._acted_at: int | None = None
        # V before each step, known for the first `_valued` of them.
        self._values, self._valued = np.zeros(rollout.observations.shape[:3], np.float32), 0

    def act(self, rollout: Rollout, step: int) -> Ints:
        self._acted_at, self._acted_on = step, Batch(rollout.observations[step])
        return self._sampler.sample(step, self.actor.infer(self._acted_on))

    def values(self, rollout: Rollout, steps: slice) -> Floats:
        if steps == slice(0, len(rollout.rewards)):
            return self._by_step(self._judge(rollout)[1].detach().numpy())
        first, self._valued = self._valued, max(self._valued, steps.stop + 1)
        # With a window of one step, all that is new is what the actor has just seen.
        if first == steps.stop == self._acted_at:
            self._values[first] = self.critic.infer(self._acted_on)[..., 0]
        elif first < self._valued:
            new = by_seed(rollout.observations[first : self._valued])
            self._values[first : self._valued] = self._by_step(self.critic.infer(new))
        return self._values[steps.start : steps.stop + 1]

    def update(self, rollout: Rollout) -> Figures:
        settings = self.settings
        fade = linear_decay(rollout.epoch, 1, settings.decay_to, settings.decay_epochs)
        active = torch.from_numpy(by_seed(rollout.active))
        inputs, values = self._judge(rollout)
        self._judged = None
        # The inputs go on past the last step, to the observation after it.
        rows = active.shape[1]
        values = values[:, :rows]
        returns = self.returns(rollout, values)

        played, counts = rollout.played(), active.sum(1).clamp(min=1)
        critic_loss = (returns - values).square() * active
        self.critic_adam.minimise(critic_loss.sum(1) / counts, settings.lr * fade, played)

        advantages = returns - torch.from_numpy(self.critic.infer(inputs)[:, :rows, 0])
        if settings.normalise:
            advantages = torch.from_numpy(standardised(advantages.numpy(), shares_of(active.numpy())))
        log_chosen, entropy = self.policy(rollout, inputs)
        actor_loss = -advantages * log_chosen * active
        objective = actor_loss - settings.entropy * fade * entropy * active
        self.actor_adam.minimise(objective.sum(1), settings.lr * fade, played)
        return means(active, actor_loss=actor_loss, critic_loss=critic_loss, entropy=entropy)

    def returns(self, rollout: Rollout, values: torch.Tensor) -> torch.Tensor:
        """The critic's targets, given its estimates. Both are [seed, row]."""
        gamma, lam = self.seat.plan.game.gamma, self.settings.gae_lambda
        estimates = self._by_step(values.detach().numpy())
        return torch.from_numpy(
            by_seed(lambda_returns(rollout.shaped, estimates, rollout.active, gamma, lam))
        )

    def policy(self, rollout: Rollout, inputs: Batch) -> tuple[torch.Tensor, torch.Tensor]:
        """The log-probability of each action taken, and the entropy there. Both are [seed, row]."""
        actions = torch.from_numpy(by_seed(rollout.actions)).long()
        logits = self.actor(inputs)[:, : actions.shape[1]]
        if rollout.allowed is not None:
            logits = logits.masked_fill(torch.from_numpy(~by_seed(rollout.allowed)), FORBIDDEN)
        # Torch's softmax is several times faster over a short axis that is not the last.
        log_policy = logits.mT.log_softmax(dim=1)
        entropy = -functools.reduce(torch.add, (log_policy.exp() * log_policy).unbind(1))
        return log_policy.gather(1, actions[:, None])[:, 0], entropy

    def state(self) -> State:
        return nest(actor=self.actor_adam.state(), critic=self.critic_adam.state())

    def restore(self, state: State) -> None:
        self.actor_adam.restore(unnest(state, "actor"))
        self.critic_adam.restore(unnest(state, "critic"))

    def _judge(self, rollout: Rollout) -> tuple[Batch, torch.Tensor]:
        """The whole epoch's inputs and values. A protocol and the update share this one pass."""
        if self._judged is None:
            inputs = Batch(by_seed(rollout.observations))
            self._judged = inputs, self.critic(inputs)[..., 0]
        return self._judged

    def _by_step(self, rows: Floats) -> Floats:
        seeds, episodes = self.seat.batch
        return rows.reshape(seeds, -1, episodes).swapaxes(0, 1)


def by_seed(array: Array) -> Array:
    """[step, seed, episode, ...] as [seed, row, ...], with a row for every step of every episode."""
    steps, seeds, episodes, *rest = array.shape
    return np.ascontiguousarray(array.swapaxes(0, 1)).reshape(seeds, steps * episodes, *rest)


def means(active: torch.Tensor, **terms: torch.Tensor) -> Figures:
    """Each term's mean over a seed's active rows."""
    rows = active.numpy()
    return {
        name: ratio((term.detach().numpy() * rows).sum(axis=1), rows.sum(axis=1))
        for name, term in terms.items()
    }
