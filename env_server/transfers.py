"""Enforces the rule of transfer that holds in each episode."""

from collections.abc import Sequence

import numpy as np

from quidpro.arrays import Bools, Figures, Floats
from quidpro.plan import Plan
from quidpro.transfer_rules import NO_RULE, find_rule
from quidpro.wire.frames import Frame


class Transfers:
    def __init__(self, plan: Plan, seeds: int) -> None:
        assert plan.transfers
        self._terms, self._rules = plan.transfers, list(map(find_rule, plan.transfers.rules))
        self._shape, self._counted = (plan.run.agents, seeds, plan.run.episodes), plan.counted_episodes

    def begin(self, epoch: int, reports: Sequence[Frame]) -> None:
        """A rule holds where all agents report it, and the same proposals. An imposed one needs no report."""
        # [seed, episode]
        self.rule = np.ones(self._shape[1:], np.int32)
        if not self._terms.imposed:
            first, *others = (report.arrays for report in reports)
            self.rule = first["rule"].copy()
            for other in others:
                differs = (other["rule"] != first["rule"]) | (other["proposals"] != first["proposals"]).any(0)
                self.rule[differs] = NO_RULE
        self.rule[:, self._counted :] = self._practised(epoch)
        numbered = enumerate(self._rules, 1)
        self._in_force = [(rule, holds) for number, rule in numbered if (holds := self.rule == number).any()]
        # [agent, seed, episode]: what each agent has received so far.
        self.received = np.zeros(self._shape)

    def settle(self, rewards: Floats, playing: Bools) -> Floats:
        """What each agent receives for a step. All arrays are [agent, seed, episode]."""
        transfers, rewards = np.zeros(self._shape), rewards.astype(float)
        for rule, holds in self._in_force:
            np.copyto(transfers, rule(rewards, playing), where=holds)
        self.received += transfers
        return transfers

    def figures(self) -> Figures:
        if self._terms.imposed:
            return {}
        rule, numbered = self.rule[:, : self._counted], enumerate(self._terms.rules, 1)
        by_rule = {f"agreement_rate_{name}": (rule == number).mean(axis=1) for number, name in numbered}
        return {"agreement_rate": (rule != NO_RULE).mean(axis=1), **by_rule}

    def _practised(self, epoch: int) -> int:
        """No rule in every other epoch, since it is the threat behind them all. Between, each in turn."""
        return NO_RULE if epoch % 2 else 1 + (epoch // 2 - 1) % len(self._rules)
