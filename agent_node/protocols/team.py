"""Pooled rewards, the usual reference for full cooperation."""

from collections.abc import Sequence
from typing import Any

from agent_node.protocols.transfers import TransferProtocol
from agent_node.seat import Spaces
from quidpro.plan import Plan


class Team(TransferProtocol):
    """The server pays every agent the mean reward. Nobody is asked."""

    @classmethod
    def rules(cls, settings: Any) -> Sequence[str]:
        return ("pool",)

    @classmethod
    def round_bytes(cls, settings: Any, plan: Plan, spaces: Spaces) -> int:
        return 0
