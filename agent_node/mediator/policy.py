"""How the mediator acts for a coalition, and learns to (Ivanov et al. 2023).

Arrays are [agent, step, seed, episode] unless said. Both networks take an agent's observation, the
coalition, the agent's number and the time; the critic values outsiders as well as members.
"""

from typing import NamedTuple

import numpy as np
import torch

from agent_node.learners.actor_critic import means
from agent_node.learners.adam import Adam
from agent_node.learners.averages import mean_of, shares_of
from agent_node.learners.distributions import categorical
from agent_node.learners.losses import masked_mean, policy_loss, value_loss
from agent_node.learners.returns import linear_decay
from agent_node.learners.softmax import FORBIDDEN, softmax
from agent_node.mediator.protocol import MediatorSettings
from agent_node.networks.batch import Batch
from agent_node.networks.mlp import Mlp
from agent_node.seat import Seat
from quidpro.arrays import Array, Bools, Figures, Floats, Ints, State, nest, ordered_sum, unnest

# The bound on a multiplier's logarithm.
_MAX_LOG = 4


class Reports(NamedTuple):
    arrived: Bools
    rewards: Floats
    ended: Bools
    observations: Floats
    # How many steps the agent sat out after each, if any agent left and came back.
    gaps: Ints | None = None


class CoalitionPolicy:
    def __init__(self, settings: MediatorSettings, seat: Seat) -> None:
        self.settings, self.seat = settings, seat
        game, agents = seat.plan.game, seat.plan.run.agents
        self._shape = (agents, game.steps, *seat.batch)
        # The place within a plan lets members take turns, and the time explains the fall of the values.
        steps, turns = np.arange(game.steps), np.eye(settings.plan_steps)
        self._time_features = np.column_stack([turns[steps % len(turns)], steps / game.steps])
        sizes = [game.observation_sizes[0] + 2 * agents + len(turns) + 1, settings.hidden, settings.hidden]
        self.actor = Mlp([*sizes, game.action_counts[0]], seat.dice("actor"), "relu")
        self.critic = Mlp([*sizes, 1], seat.dice("critic"), "relu")
        self.actor_adam, self.critic_adam = Adam(self.actor), Adam(self.critic)
        # [seed, agent]: the multipliers of "it gains as a member" and "it loses as an outsider".
        self.log_incentive, self.log_encouragement = np.zeros((2, len(seat.seeds), agents), np.float32)

    def begin(self, epoch: int) -> None:
        agents, steps, _, episodes = self._shape
        choices = self.seat.plan.game.action_counts[0]
        self._stage = self.seat.stage(epoch)
        self._noise = self.seat.dice("actions", epoch).gumbel(steps, agents * episodes, choices)
        self._members, self._actions = np.zeros(self._shape, bool), np.zeros(self._shape, np.int32)
        self._allowed: Bools | None = None

    def act(self, step: int, members: Bools, observations: Array, allowed: Bools | None = None) -> Ints:
        """An action for each [agent, seed, episode], of which only the members' mean anything."""
        now = slice(step, step + 1)
        self._members[:, step] = members
        logits = self.actor.infer(self._inputs(observations[:, None], self._members[:, now], now))
        if allowed is not None:
            if self._allowed is None:
                self._allowed = np.ones((*self._shape, allowed.shape[-1]), bool)
            self._allowed[:, step] = allowed
            logits = np.where(_rows(self._allowed[:, now]), logits, FORBIDDEN)
        self._actions[:, now] = self._from_rows((logits + self._noise[:, step]).argmax(axis=-1))
        return self._actions[:, step]

    def first_policies(self, observations: Array, members: Bools) -> Floats:
        """[agent, action]: its chances for a coalition at the first step, given one seed and episode."""
        inputs = self._inputs(observations[:, None, None, None], members[:, None, None, None], slice(1))
        return softmax(self.actor.infer(inputs)[0].T).T

    def update(self, reports: Reports) -> Figures:
        settings, members = self.settings, self._members
        inputs = self._inputs(reports.observations, members)
        estimates = self.critic(inputs)[..., 0]
        values = self._from_rows(estimates.detach().numpy())
        errors, known = td_errors(reports, values, self.seat.plan.game.gamma)
        multipliers = []
        if settings.constrained:
            self._adjust_multipliers(reports, values)
            multipliers = [
                np.exp(log).T[:, None, :, None] for log in (self.log_incentive, self.log_encouragement)
            ]
        advantages = coalition_advantages(errors, members, *multipliers)

        valued, acted = (torch.from_numpy(_rows(rows)) for rows in (known, members & known))
        critic_loss = masked_mean(value_loss(estimates, torch.from_numpy(_rows(values + errors))), valued)
        self.critic_adam.minimise(critic_loss, settings.critic_lr)
        allowed = None if self._allowed is None else _rows(self._allowed)
        log_chosen, entropy = categorical(self.actor(inputs), _rows(self._actions), allowed)
        weight = settings.entropy * linear_decay(self._stage, 1, settings.decay_to, settings.decay_epochs)
        actor_loss = policy_loss(log_chosen, torch.tensor(_rows(advantages))) - weight * entropy
        self.actor_adam.minimise(masked_mean(actor_loss, acted), settings.lr)
        return {
            "mediator_critic_loss": mean_of(np.square(_rows(errors)), shares_of(valued.numpy())),
            **means(acted, mediator_entropy=entropy),
        }

    def state(self) -> State:
        multipliers = {"incentive": self.log_incentive, "encouragement": self.log_encouragement}
        return nest(actor=self.actor_adam.state(), critic=self.critic_adam.state()) | multipliers

    def restore(self, state: State) -> None:
        self.actor_adam.restore(unnest(state, "actor"))
        self.critic_adam.restore(unnest(state, "critic"))
        self.log_incentive[...], self.log_encouragement[...] = state["incentive"], state["encouragement"]

    def _adjust_multipliers(self, reports: Reports, values: Floats) -> None:
        """Raises a multiplier while its agent would do better outside the coalition, or else lowers it."""
        members, choices = self._members, slice(None, None, self.settings.plan_steps)
        inside, observations = members[:, choices], reports.observations[:, choices]
        otherwise = self._from_rows(
            self.critic.infer(self._inputs(observations, inside, choices, flip=True))[..., 0]
        )
        gains = np.where(inside, 1, -1) * (values[:, choices] - otherwise)
        # With no other member there is nothing that the mediator could offer or withhold.
        counted = reports.arrived[:, choices] & (inside.sum(axis=0) > inside)
        for logs, side in ((self.log_incentive, inside), (self.log_encouragement, ~inside)):
            for agent, (gain, rows) in enumerate(zip(gains, counted & side, strict=True)):
                mean_gain = mean_of(_rows(gain[None]), shares_of(_rows(rows[None])))
                logs[:, agent] -= self.settings.multiplier_lr * mean_gain
            logs.clip(-_MAX_LOG, _MAX_LOG, out=logs)

    def _inputs(
        self, observations: Array, members: Bools, steps: slice = slice(None), flip: bool = False
    ) -> Batch:
        """With `flip`, each agent's rows are those of the coalition in which it alone chose otherwise."""
        agents, size = len(members), observations.shape[-1]
        who = np.eye(agents, dtype=bool)[:, None, None, None]
        coalition = np.moveaxis(members, 0, -1)
        inputs = np.empty((*members.shape, size + 2 * agents + self._time_features.shape[1]), np.float32)
        inputs[..., :size] = observations
        inputs[..., size : size + agents] = coalition ^ who if flip else coalition
        inputs[..., size + agents : size + 2 * agents] = who
        inputs[..., size + 2 * agents :] = self._time_features[steps, None, None]
        return Batch(_rows(inputs))

    def _from_rows(self, rows: Array) -> Array:
        """Undoes `_rows`."""
        agents, _, seeds, episodes = self._shape
        return rows.reshape(seeds, agents, -1, episodes).transpose(1, 2, 0, 3)


def td_errors(reports: Reports, values: Floats, gamma: float) -> tuple[Floats, Bools]:
    """δ = r + γV′ − V, and where the reports that it needs have arrived. Elsewhere it is 0."""
    following, heard = np.roll(values, -1, axis=1), np.roll(reports.arrived, -1, axis=1)
    if reports.gaps is not None:
        steps = (np.arange(values.shape[1])[:, None, None] + reports.gaps) % values.shape[1]
        following = np.take_along_axis(following, steps, 1) * (gamma**reports.gaps).astype(values.dtype)
        heard = np.take_along_axis(heard, steps, 1)
    following, known = np.where(reports.ended, 0, following), reports.arrived & (reports.ended | heard)
    return np.where(known, reports.rewards + gamma * following - values, 0), known


def coalition_advantages(
    errors: Floats, members: Bools, incentive: Floats | float = 0, encouragement: Floats | float = 0
) -> Floats:
    """Σ (1 + λⱼ)δⱼ over the members, less Σ μⱼδⱼ over the outsiders. It is the same for every agent."""
    terms = np.where(members, (1 + incentive) * errors, -encouragement * errors)
    return np.broadcast_to(ordered_sum(terms), errors.shape)


def _rows(array: Array) -> Array:
    """[agent, step, seed, episode, ...] as [seed, row, ...]."""
    return np.ascontiguousarray(np.moveaxis(array, 2, 0)).reshape(array.shape[2], -1, *array.shape[4:])
