"""Independent PPO (Schulman et al. 2017): the actor-critic, with several clipped steps on each batch."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from agent_node.learners.actor_critic import ActorCritic, by_seed, means
from agent_node.learners.losses import clipped_policy_loss, masked_mean, value_loss
from agent_node.learners.ppo_settings import PpoSettings
from agent_node.learners.returns import linear_decay
from agent_node.networks.batch import Batch
from agent_node.networks.recurrent import RecurrentStack
from agent_node.rollout import Rollout
from quidpro.arrays import Array, Bools, Figures, Floats


class Samples(NamedTuple):
    """What PPO learns from, as [seed, row, ...]."""

    active: Bools
    chose: Bools
    actions: Array
    allowed: Bools | None
    returns: Floats
    advantages: Floats
    log_before: Floats


class Ppo(ActorCritic):
    Settings = PpoSettings

    def update(self, rollout: Rollout) -> Figures:
        self.begin_update(rollout)
        settings, active, chose = self.settings, by_seed(rollout.active), by_seed(rollout.chose())
        entropy_weight = settings.entropy * linear_decay(
            self.seat.stage(rollout.epoch), 1, settings.decay_to, settings.decay_epochs
        )
        whole = Batch(by_seed(rollout.observations[:-1]), self.seat.batch[1], active)
        taken = by_seed(rollout.actions), None if rollout.allowed is None else by_seed(rollout.allowed)

        # Without minibatches or a training mode, this pass also serves the first step.
        reused = settings.minibatches == 1 and not (
            self.actor.has_training_mode or self.critic.has_training_mode
        )
        with torch.set_grad_enabled(reused):
            values, (log_chosen, entropy) = (
                self.critic(whole)[..., 0],
                self._likelihood(self.actor(whole), *taken),
            )
        returns = self.returns(rollout, values)
        advantages = self.advantages(returns, values.detach().numpy(), chose)
        everything = Samples(
            active, chose, *taken, returns.numpy(), advantages.numpy(), log_chosen.detach().numpy()
        )

        steps: list[list[torch.Tensor]] = []
        with self.training_mode():
            for inputs, samples in self._minibatches(whole, everything, rollout.epoch):
                if steps or not reused:
                    values = self.critic(inputs)[..., 0]
                    log_chosen, entropy = self._likelihood(
                        self.actor(inputs), samples.actions, samples.allowed
                    )
                counted, played = torch.from_numpy(samples.active), np.asarray(samples.active.any(axis=1))
                critic_loss = value_loss(values, torch.from_numpy(samples.returns))
                self.critic_adam.minimise(masked_mean(critic_loss, counted), settings.critic_lr, played)
                choices = torch.from_numpy(samples.chose)
                log_ratios = (log_chosen - torch.from_numpy(samples.log_before)) * choices
                actor_loss = clipped_policy_loss(
                    log_ratios, torch.from_numpy(samples.advantages), settings.clip
                )
                objective = masked_mean(actor_loss - entropy_weight * entropy, choices)
                self.actor_adam.minimise(objective, settings.lr, played)
                steps.append([counted, choices, actor_loss.detach(), critic_loss.detach(), entropy.detach()])
        last_pass = zip(*steps[-len(steps) // settings.passes :], strict=True)
        counted, choices, actor_loss, critic_loss, entropy = (torch.cat(parts, dim=1) for parts in last_pass)
        return (
            means(choices, actor_loss=actor_loss)
            | means(counted, critic_loss=critic_loss)
            | means(choices, entropy=entropy)
        )

    def _minibatches(self, inputs: Batch, samples: Samples, epoch: int) -> Iterator[tuple[Batch, Samples]]:
        """Each pass shuffles the rows anew, or for a recurrent network whole episodes."""
        if self.settings.minibatches == 1:
            yield from [(inputs, samples)] * self.settings.passes
            return
        seeds, rows = samples.active.shape
        recurrent = any(isinstance(network, RecurrentStack) for network in (self.actor, self.critic))
        units = inputs.episodes if recurrent else rows
        seed, dice = np.arange(seeds)[:, None], self.seat.dice("minibatches", epoch)
        for _ in range(self.settings.passes):
            order = dice.draw(lambda generator: generator.permutation(units))
            for chosen in np.array_split(order, min(self.settings.minibatches, units), axis=1):
                picked = seed, (np.arange(0, rows, units)[:, None] + chosen[:, None]).reshape(seeds, -1)
                own = Samples(*(None if array is None else array[picked] for array in samples))  # type: ignore[arg-type]
                yield Batch(inputs.array[picked], chosen.shape[1], own.active), own
