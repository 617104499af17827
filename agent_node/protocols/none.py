"""No protocol at all."""

from agent_node.protocols.base import Protocol


class NoProtocol(Protocol):
    windowed = True
