"""The built-in protocols, by name."""

from agent_node.protocols.base import Protocol, Window
from agent_node.protocols.guard import ProtocolGuard
from quidpro.plugins.catalogue import Entry, locate
from quidpro.plugins.loading import guarded

__all__ = ["PROTOCOLS", "Protocol", "Window", "find_protocol"]

PROTOCOLS = {
    "none": Entry("agent_node.protocols.none:NoProtocol", "independent learners that say nothing"),
    "mate": Entry("agent_node.protocols.mate:Mate", "mutual acknowledgement by fixed tokens"),
    "si-mate": Entry("agent_node.protocols.si_mate:SiMate", "tokens sized by social influence"),
    "mediate": Entry(
        "agent_node.protocols.mediate:Mediate", "MATE with a token that all derive and agree on"
    ),
    "drive": Entry("agent_node.protocols.drive:Drive", "agents exchange differences between their rewards"),
    "gifting": Entry("agent_node.protocols.gifting:Gifting", "one more action, which rewards the neighbours"),
    "inequity-aversion": Entry(
        "agent_node.protocols.inequity_aversion:InequityAversion", "agents dislike unequal rewards"
    ),
    "lio": Entry("agent_node.lio.protocol:Lio", "agents learn what to give for each other's actions"),
    "mediator": Entry(
        "agent_node.mediator.protocol:MediatorProtocol", "agents may let a third party act for them"
    ),
    "contract": Entry("agent_node.protocols.contract:Contract", "agents may agree on a fine for defecting"),
    "dcl": Entry("agent_node.dcl.protocol:Dcl", "proposals and binding commitments"),
    "pact": Entry("agent_node.pact.protocol:Pact", "agents may agree on a rule of transfer for an episode"),
    "team": Entry("agent_node.protocols.team:Team", "rewards are pooled, as a cooperative reference"),
}


def find_protocol(name: str) -> type[Protocol]:
    protocol: type[Protocol] = locate("protocol", name, PROTOCOLS)
    if name in PROTOCOLS:
        return protocol
    # mypy does not see that this class is hashable, as the cache of `guarded` needs.
    return guarded(f"protocol={name}", protocol, Protocol, ProtocolGuard)  # type: ignore[arg-type]
