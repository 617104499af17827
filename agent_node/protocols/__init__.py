"""The built-in protocols, by name."""

from agent_node.protocols.base import Protocol, Window
from quidpro.catalogue import Entry, locate
from quidpro.errors import BadInput

__all__ = ["PROTOCOLS", "Protocol", "Window", "find_protocol"]

PROTOCOLS = {
    "none": Entry("agent_node.protocols.none:Silence", "independent learners that say nothing"),
    "mate": Entry("agent_node.protocols.mate:Mate", "mutual acknowledgement by fixed tokens"),
    "si-mate": Entry("agent_node.protocols.si_mate:SiMate", "tokens sized by social influence"),
}


def find_protocol(name: str) -> type[Protocol]:
    protocol = locate("protocol", name, PROTOCOLS)
    if not (isinstance(protocol, type) and issubclass(protocol, Protocol)):
        raise BadInput(f"protocol: {name} is not a subclass of agent_node.protocols.Protocol")
    return protocol
