"""An agent's networks, and its copies of the others' or its stand-ins for them."""

import numpy as np

from agent_node.dcl.action_plans import UNKNOWN
from agent_node.dcl.decisions import Decisions
from agent_node.dcl.distinct_inputs import DistinctInputs, NetworkOutput
from agent_node.dcl.gradients import score
from agent_node.dcl.networks import build_network
from agent_node.dcl.settings import DclSettings
from agent_node.learners.adam import Adam
from agent_node.learners.averages import mean_of, shares_of
from agent_node.learners.softmax import softmax
from agent_node.seat import Seat, Spaces
from quidpro.arrays import Array, Bools, Floats, State, nest, unnest


class Network:
    def __init__(
        self, name: str, spaces: Spaces, terms: int, outputs: int, settings: DclSettings, seat: Seat
    ) -> None:
        """It sees an observation, and then that many features of the terms."""
        self.stack = build_network(name, spaces, terms, outputs, settings, seat)
        self.adam = Adam(self.stack, max_entry=settings.max_grad_entry)

    def forward(self, inputs: DistinctInputs, view: Array, allowed: Bools | None = None) -> NetworkOutput:
        return NetworkOutput(self.stack, inputs, view, allowed)

    def ascend(
        self, output: NetworkOutput, gradient: Floats, rows: Bools, lr: float, bonus: Floats | None = None
    ) -> None:
        """One step up the mean over `rows` of a gradient of the outputs, [output, ..., seed, row].

        `bonus` is a further gradient for every row, given as [output, seed, distinct].
        """
        shares = shares_of(rows)
        errors = np.array([output.inputs.sum_rows(of_output * shares) for of_output in gradient])
        if bonus is not None:
            errors += bonus * output.inputs.sum_rows(shares)
        self.adam.step(output.weight_gradient(-errors), lr, np.asarray(rows.any(axis=1)))


class AgentModel:
    """The critic Q and the commitment policy ψ of one agent, as this agent knows them."""

    def __init__(self, agent: int, spaces: Spaces, terms: int, settings: DclSettings, seat: Seat) -> None:
        self.agent, self._settings = agent, settings
        self.critic = Network(f"critic {agent}", spaces, terms, 1, settings, seat)
        self.commitment = Network(f"commitment {agent}", spaces, terms, 2, settings, seat)
        # For each seed: whether these are the agent's real weights, if perhaps old ones.
        self.real: Bools = np.full(len(seat.seeds), agent == seat.agent)

    def values(self, inputs: DistinctInputs, batch: Decisions) -> Floats:
        """Q, as [..., seed, row]."""
        values: Floats = self.critic.forward(inputs, batch.views[self.agent]).outputs[0]
        return values

    def weights(self) -> Floats:
        return np.hstack([self.critic.stack.array, self.commitment.stack.array])

    def load_weights(self, weights: Floats, seeds: Bools) -> None:
        """Takes what the real agent's `weights` returned, for some of the seeds."""
        critic, commitment = self.critic.stack.array, self.commitment.stack.array
        critic[seeds], commitment[seeds] = np.hsplit(weights[seeds], [critic.shape[1]])
        self.critic.stack.assign(critic)
        self.commitment.stack.assign(commitment)
        self.real |= seeds

    def fit_critic(self, batch: Decisions) -> Floats:
        """One step down the squared error to the returns of what was played. Returns it, by seed."""
        output = self.critic.forward(batch.played, batch.views[self.agent])
        known = ~np.isnan(batch.returns[self.agent])
        errors = np.where(known, batch.returns[self.agent] - output.outputs, 0)
        self.critic.ascend(output, 2 * errors, known, self._settings.critic_lr)
        return mean_of(np.square(errors[0]), shares_of(known))

    def fit_commitment(self, batch: Decisions) -> None:
        """One step up the likelihood of the commitments heard. Real weights stay as they are."""
        real = self.commitment.stack.array[self.real]
        output = self.commitment.forward(batch.proposed, batch.views[self.agent])
        psi, commits = batch.proposed.expand(softmax(output.distinct)), batch.commitments[self.agent]
        rows = batch.heard & batch.seen[self.agent] & (commits != UNKNOWN)
        self.commitment.ascend(output, score(psi, commits), rows, self._settings.stand_in_lr)
        fitted = self.commitment.stack.array
        fitted[self.real] = real
        self.commitment.stack.assign(fitted)

    def state(self) -> State:
        return nest(critic=self.critic.adam.state(), commitment=self.commitment.adam.state()) | {
            "real": self.real
        }

    def restore(self, state: State) -> None:
        self.critic.adam.restore(unnest(state, "critic"))
        self.commitment.adam.restore(unnest(state, "commitment"))
        self.real[:] = state["real"]
