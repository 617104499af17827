"""Which roles a run has, and which of them are linked."""

from agent_node.protocols import find_protocol
from quidpro import topology
from quidpro.errors import BadInput
from quidpro.plan import ENV
from quidpro.settings import RunSettings


def link_roles(run: RunSettings) -> dict[str, tuple[str, ...]]:
    protocol, neighbours = find_protocol(run.protocol.name), topology.neighbours(run)
    if protocol.needs_everyone and any(len(peers) < run.agents - 1 for peers in neighbours):
        raise BadInput(
            f"network.topology: under protocol={run.protocol.name} every agent must hear every other, "
            "so the topology must be full"
        )
    agents = tuple(map(str, range(run.agents)))
    return {
        ENV: agents,
        **{
            str(agent): (ENV, *map(str, peers), *protocol.third_parties)
            for agent, peers in enumerate(neighbours)
        },
        **dict.fromkeys(protocol.third_parties, agents),
    }
