"""Learns what to propose and what to accept, from the agent's own payoffs alone."""

from collections.abc import Sequence

import numpy as np

from agent_node.seat import Seat
from quidpro.arrays import Bools, Floats, Ints, State
from quidpro.transfer_rules import NO_RULE

# How much of what it has seen the bargainer keeps from one epoch to the next.
MEMORY = 0.9
# The first logit of committing. Many agents that start undecided would almost never all agree.
WILLINGNESS = 4
# Logits stay within this, so that an agent can change its mind in a bounded time.
MAX_LOGIT = 10


class Bargainer:
    """Exponential weights on a table of mean payoffs. Tables are [seed, rule], and column 0 is no rule."""

    def __init__(self, seat: Seat, rules: Sequence[str], lr: float) -> None:
        self._seat, self._names, self._lr = seat, ("none", *rules), lr
        shape = (len(seat.seeds), len(self._names))
        self._tables = {
            name: np.zeros(shape)
            for name in ("episodes", "payoff", "square", "offered", "refused", "proposal_logit")
        } | {"commitment_logit": np.full(shape, float(WILLINGNESS))}

    def proposal_chances(self) -> Floats:
        weights = np.exp(self._tables["proposal_logit"])
        weights[:, NO_RULE] = 0
        chances: Floats = weights / weights.sum(axis=1, keepdims=True)
        return chances

    def commitment_chances(self) -> Floats:
        chances: Floats = 1 / (1 + np.exp(-self._tables["commitment_logit"]))
        chances[:, NO_RULE] = 0
        return chances

    def propose(self, epoch: int) -> Ints:
        """A rule for each [seed, episode]."""
        noise = self._seat.dice("proposal", epoch).gumbel(self._seat.batch[1], len(self._names) - 1)
        proposals: Ints = 1 + (self._tables["proposal_logit"][:, None, 1:] + noise).argmax(axis=-1)
        return proposals

    def commit(self, epoch: int, offers: Ints, at_most: float = 1) -> Bools:
        """Whether to commit to the rule on offer in each [seed, episode], with a chance of `at_most`."""
        chances = np.take_along_axis(self.commitment_chances(), offers, axis=1).clip(max=at_most)
        return self._seat.dice("commitment", epoch).uniform(self._seat.batch[1]) < chances

    def update(self, played: Ints, payoffs: Floats, offers: Ints, refused: Bools) -> None:
        """From [seed, episode]: the rule in force and its payoff, the rule on offer and if anyone refused."""
        tables, rules = self._tables, np.arange(len(self._names))[:, None]
        under, offered = played[:, None] == rules, offers[:, None] == rules
        counts = {"episodes": under, "offered": offered, "refused": offered & refused[:, None]}
        for name, counted in counts.items():
            tables[name] = MEMORY * tables[name] + counted.sum(axis=-1)
        shares = under / np.maximum(tables["episodes"], 1)[..., None]
        for name, values in (("payoff", payoffs), ("square", np.square(payoffs))):
            tables[name] += (shares * (values[:, None] - tables[name][..., None])).sum(axis=-1)

        gains = self._gains()
        tables["commitment_logit"] += self._lr * gains.clip(-1, 1)
        np.clip(tables["commitment_logit"], -MAX_LOGIT, MAX_LOGIT, out=tables["commitment_logit"])
        # A rule is worth proposing only as often as it passes. One that was not offered lately might.
        worth = (gains * (1 - tables["refused"] / (tables["offered"] + 1)))[:, 1:]
        logits = tables["proposal_logit"][:, 1:]
        logits += self._lr * (worth - worth.max(axis=1, keepdims=True)).clip(min=-1)
        logits[...] = (logits - logits.max(axis=1, keepdims=True)).clip(min=-MAX_LOGIT)

    def state(self) -> State:
        """By the rules' names, so that a borrowed agent does not take one rule for another."""
        return {name: column.copy() for name, column in self._columns().items()}

    def restore(self, state: State) -> None:
        for name, column in self._columns().items():
            column[...] = state[name]

    def _columns(self) -> State:
        return {
            f"{rule}/{name}": table[:, number]
            for name, table in self._tables.items()
            for number, rule in enumerate(self._names)
        }

    def _gains(self) -> Floats:
        """Each rule's payoff above that of none, in standard deviations of all recent payoffs."""
        episodes, payoff, square = (self._tables[name] for name in ("episodes", "payoff", "square"))
        shares = episodes / episodes.sum(axis=1, keepdims=True)
        mean, mean_square = ((shares * table).sum(axis=1, keepdims=True) for table in (payoff, square))
        # The floor keeps rounding errors small where every episode paid the same.
        spread = np.sqrt((mean_square - np.square(mean)).clip(min=0)) + 1e-4 * abs(mean) + 1e-12
        known = (episodes > 0) & (episodes[:, :1] > 0)
        return np.where(known, (payoff - payoff[:, :1]) / spread, 0)
