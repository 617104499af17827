"""The base of protocols whose transfers the server enforces."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

from agent_node.one_step import OneStepGame, Payoffs
from agent_node.protocols.base import Window
from agent_node.protocols.commitment import CommitmentProtocol
from agent_node.rollout import Rollout
from quidpro.arrays import Floats, Ints
from quidpro.transfer_rules import find_rule


class TransferProtocol(CommitmentProtocol):
    """One that defines `bargain` chooses among its rules before each episode. Any other imposes its one."""

    windowed = binding_transfers = True
    discrete_only = False
    headlines: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def rules(cls, settings: Any) -> Sequence[str]:
        """The names of the rules of transfer, which count from 1. Each is built in, or `module:function`."""
        return ()

    @classmethod
    def practice_share(cls, settings: Any) -> float:
        """The share of a training epoch's episodes for which the server chooses the rule, or none."""
        return 0

    @classmethod
    def exact_payoffs(
        cls, agents: Sequence[Self], third_parties: Mapping[str, Any], game: OneStepGame
    ) -> list[Payoffs]:
        (name,) = cls.rules(agents[0].settings)
        return super().exact_payoffs(agents, third_parties, game.with_transfers(find_rule(name)))

    async def bargain(self, rollout: Rollout) -> tuple[Ints, Ints]:
        """Runs before the first observation. Rounds here have the slots [seed, episode].

        Returns the number of the rule that this agent takes as agreed, or 0, and everyone's proposals as
        it heard them, [agent, seed, episode]. The rule holds where all agents return the same.
        """
        raise NotImplementedError

    async def shape(self, window: Window) -> Floats:
        return window.rewards + window.rollout.transfers[window.steps]
