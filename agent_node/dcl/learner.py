"""The DCL learner: three policies, a critic, and what it knows of the other agents' networks."""

import numpy as np

from agent_node.dcl.action_plans import UNKNOWN
from agent_node.dcl.decisions import Decisions, as_rows
from agent_node.dcl.estimators import PolicyGradients, Sample, UpdateInputs, authors, exact, lemma
from agent_node.dcl.gradients import entropy_term
from agent_node.dcl.models import AgentModel, Network
from agent_node.dcl.negotiator import NegotiationBuffer, Negotiator
from agent_node.dcl.settings import DclSettings
from agent_node.learners.averages import mean_of, shares_of
from agent_node.learners.returns import linear_decay
from agent_node.learners.softmax import log_softmax, softmax
from agent_node.networks.batch import Batch
from agent_node.rollout import Rollout
from agent_node.seat import Seat, Spaces
from quidpro.arrays import Array, Bools, Figures, Floats, Ints, State, nest, unnest


class DclLearner(Negotiator):
    Settings = DclSettings

    def __init__(self, settings: DclSettings, seat: Seat, spaces: Spaces) -> None:
        super().__init__(settings, seat, spaces)
        me, plans = seat.agent, self.plans
        self._choices = (int(plans.plan_counts[me]), int(plans.proposal_counts[me]), 2)
        self.action = Network("action", spaces, 0, self._choices[0], settings, seat)
        self.proposal = Network("proposal", spaces, 0, self._choices[1], settings, seat)
        self.models = [
            AgentModel(agent, spaces, plans.feature_size, settings, seat) for agent in range(plans.agents)
        ]
        self.own = self.models[me]
        of_models = (network for model in self.models for network in (model.critic, model.commitment))
        self._networks = [self.action, self.proposal, *of_models]

    def begin(self, rollout: Rollout) -> None:
        for network in self._networks:
            network.stack.begin(rollout.epoch)
        self._dice = self.seat.dice("decisions", rollout.epoch)
        decisions, _, episodes = rollout.active[:: self.plans.steps].shape
        # Each is [seed, decision, episode, choice].
        noise = self._dice.gumbel(decisions, episodes, sum(self._choices))
        self._action_noise, self._proposal_noise, self._commitment_noise = np.split(
            noise, np.cumsum(self._choices[:2]), axis=-1
        )

    def propose(self, rollout: Rollout, step: int) -> Ints:
        return self._choose_plan(self.proposal, self._proposal_noise, rollout, step)

    def commit(self, rollout: Rollout, step: int, terms: Ints) -> Bools:
        inputs = np.concatenate([rollout.observations[step], self.plans.features(terms)], axis=-1)
        scores = self._scores(self.own.commitment, inputs, self._commitment_noise, step)
        return scores[..., 1] > scores[..., 0]

    def act(self, rollout: Rollout, step: int) -> Ints:
        return self._choose_plan(self.action, self._action_noise, rollout, step)

    def probabilities(self, rollout: Rollout, step: int) -> Floats:
        return softmax(self.action.stack.infer(Batch(rollout.observations[step])).T).T

    def weights(self) -> Floats:
        return self.own.weights()

    def policies(self, observations: Array, terms: Ints) -> tuple[Floats, Floats, Floats]:
        states, features = observations[:, None], self.plans.features(terms)
        offers = np.empty((len(states), len(features), states.shape[-1] + features.shape[-1]), np.float32)
        offers[..., : states.shape[-1]], offers[..., states.shape[-1] :] = states, features
        pi, phi = (
            softmax(policy.stack.infer(Batch(states))[:, 0].T) for policy in (self.action, self.proposal)
        )
        return pi, phi, softmax(self.own.commitment.stack.infer(Batch(offers)).T)[1]

    def update(self, rollout: Rollout) -> Figures:
        buffer, self.buffer, settings = self.buffer, None, self.settings
        if buffer is None:
            return {}
        batch = Decisions(rollout, buffer, self.plans, self.seat.agent, settings.centre_returns)
        critic_loss = self.own.fit_critic(batch)
        self._update_peer_models(batch, buffer)
        inputs = self.inputs(batch)
        stage = self.seat.stage(rollout.epoch)
        estimate = self._estimate(inputs, stage)

        weight = linear_decay(stage, settings.entropy, settings.final_entropy, settings.entropy_epochs)
        for network, output, gradient, rows in (
            (self.action, inputs.action, estimate.action, batch.active),
            (self.proposal, inputs.proposal, estimate.proposal, batch.heard & batch.seen.all(axis=0)),
            (self.own.commitment, estimate.commitment_outputs, estimate.commitment, batch.heard),
        ):
            network.ascend(output, gradient, rows, settings.lr, weight * entropy_term(output.distinct))

        logs = log_softmax(inputs.proposal.distinct)
        entropy = inputs.proposal.inputs.expand(-(np.exp(logs) * logs).sum(axis=0))
        return {"critic_loss": critic_loss, "entropy": mean_of(entropy, shares_of(batch.active))}

    def inputs(self, batch: Decisions) -> UpdateInputs:
        states, view = batch.distinct_inputs(), batch.views[batch.me]
        # Without returns from a peer, only its real critic can say what it gains.
        has_critic = np.array([model.real | self.protocol_settings.decentralized for model in self.models])
        heeds_others = self.protocol_settings.incentive_compatible and not self.seat.selfish
        return UpdateInputs(
            batch,
            self.models,
            self.action.forward(states, view, batch.allowed),
            self.proposal.forward(states, view, batch.allowed),
            incentive_weight=self.settings.incentive_weight * heeds_others,
            gain_known=has_critic[..., None] & (batch.fallbacks != UNKNOWN),
        )

    def state(self) -> State:
        models = {f"agent-{model.agent}": model.state() for model in self.models}
        return nest(action=self.action.adam.state(), proposal=self.proposal.adam.state(), **models)

    def restore(self, state: State) -> None:
        self.action.adam.restore(unnest(state, "action"))
        self.proposal.adam.restore(unnest(state, "proposal"))
        for model in self.models:
            model.restore(unnest(state, f"agent-{model.agent}"))

    def _choose_plan(self, policy: Network, noise: Floats, rollout: Rollout, step: int) -> Ints:
        scores = self._scores(policy, rollout.observations[step], noise, step)
        return self.plans.best(
            self.seat.agent, scores, None if rollout.allowed is None else rollout.allowed[step]
        )

    def _scores(self, policy: Network, inputs: Array, noise: Floats, step: int) -> Floats:
        return policy.stack.infer(Batch(inputs)) + noise[:, step // self.plans.steps]

    def _update_peer_models(self, batch: Decisions, buffer: NegotiationBuffer) -> None:
        """Takes the weights that arrived, and fits stand-ins where none ever have."""
        for index, model in enumerate(model for model in self.models if model is not self.own):
            if buffer.weights is not None:
                model.load_weights(buffer.weights.values[index], buffer.weights.arrived[index])
            elif self.protocol_settings.incentive_compatible:
                model.fit_critic(batch)
            if not model.real.all():
                model.fit_commitment(batch)

    def _estimate(self, inputs: UpdateInputs, stage: int) -> PolicyGradients:
        agents, _, rows = inputs.batch.proposals.shape
        if self.settings.estimator == "exact":
            shares = self._dice.uniform(agents, rows).swapaxes(0, 1)
            random_plans = (shares * self.plans.plan_counts[:, None, None]).astype(np.int32)
            return exact(inputs, np.where(inputs.batch.absent, UNKNOWN, random_plans))
        temperature = linear_decay(stage, self.settings.temperature, 1, self.settings.temperature_epochs)
        proposal_noise = as_rows(self._proposal_noise.transpose(3, 1, 0, 2))
        commitment_noise = self._dice.gumbel(2, agents, rows).transpose(1, 2, 0, 3)
        estimator = lemma if self.settings.estimator == "lemma" else authors
        return estimator(Sample(inputs, proposal_noise, commitment_noise, temperature))
