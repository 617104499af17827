"""No protocol at all."""

from typing import Any

from agent_node.protocols.base import Protocol
from agent_node.seat import Spaces
from quidpro.plan import Plan


class NoProtocol(Protocol):
    windowed = True

    @classmethod
    def round_bytes(cls, settings: Any, plan: Plan, spaces: Spaces) -> int:
        return 0
