"""Independent PPO (Schulman et al. 2017): the actor-critic, with several clipped steps on each batch."""

import numpy as np

from agent_node.learners.actor_critic import ActorCritic, by_seed
from agent_node.learners.batch import Batch
from agent_node.learners.gradients import PolicyPass, ValuePass, mean_of, shares_of, standardised
from agent_node.learners.ppo_settings import PpoSettings
from agent_node.learners.returns import lambda_returns, linear_decay
from agent_node.rollout import Rollout
from quidpro.arrays import Figures, Floats


class Ppo(ActorCritic):
    Settings = PpoSettings

    def update(self, rollout: Rollout) -> Figures:
        settings, gamma = self.settings, self.seat.plan.game.gamma
        fade = linear_decay(rollout.epoch, 1, settings.decay_to, settings.decay_epochs)
        inputs, shares = Batch(by_seed(rollout.observations[:-1])), shares_of(by_seed(rollout.active))
        taken = by_seed(rollout.actions), None if rollout.allowed is None else by_seed(rollout.allowed)

        estimates, choices = ValuePass(self.critic, inputs), PolicyPass(self.actor, inputs, *taken)
        values, log_before = self._by_step(estimates.values), choices.log_chosen
        returns = by_seed(lambda_returns(rollout.shaped, values, rollout.active, gamma, settings.gae_lambda))
        advantages = returns - estimates.values
        if settings.normalise:
            advantages = standardised(advantages, shares)

        played = rollout.played()
        for number in range(settings.passes):
            if number:
                estimates, choices = ValuePass(self.critic, inputs), PolicyPass(self.actor, inputs, *taken)
            self.critic_adam.step(estimates.gradient(returns, shares), settings.critic_lr, played)
            surrogate, slope = clipped_surrogate(choices.log_chosen - log_before, advantages, settings.clip)
            self.actor_adam.step(
                choices.gradient(slope, settings.entropy * fade, shares), settings.lr, played
            )
        figures = {
            "actor_loss": -mean_of(surrogate, shares),
            "critic_loss": mean_of(np.square(returns - estimates.values), shares),
            "entropy": mean_of(choices.entropy, shares),
        }
        if played is None:
            return figures
        return {name: np.where(played, figure, np.nan) for name, figure in figures.items()}


def clipped_surrogate(log_ratios: Floats, advantages: Floats, clip: float) -> tuple[Floats, Floats]:
    """min(ρA, clip(ρ, 1 − ε, 1 + ε)A), and its derivative by log ρ, where ρ = π(a) / π_before(a)."""
    ratios = np.exp(log_ratios)
    free, clipped = ratios * advantages, ratios.clip(1 - clip, 1 + clip) * advantages
    return np.minimum(free, clipped), np.where(free <= clipped, free, 0)
