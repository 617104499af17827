"""No protocol at all."""

from agent_node.protocols.base import Protocol


class Silence(Protocol):
    windowed = True
