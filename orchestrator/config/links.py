"""Which roles a run has, and which of them are linked."""

import os
import typing
from pathlib import Path

from agent_node.protocols import find_protocol
from orchestrator.config import topology
from orchestrator.config.edge_list import check_edge, read_edge_list
from quidpro.errors import BadInput
from quidpro.plan import ENV
from quidpro.plugins.catalogue import suggest
from quidpro.settings import RunSettings
from quidpro.settings.network import NetworkSettings, Shape


def with_own_edges(network: NetworkSettings, agents: int) -> NetworkSettings:
    """Spells out the links of an edge-list file, so that neither roles nor config.yaml need the file."""
    typed, shapes = network.topology, typing.get_args(Shape)
    if typed in shapes:
        return network
    if edges := topology.read_spelt(typed):
        edges = [check_edge(edge, agents, "network.topology") for edge in edges]
    elif os.path.exists(path := os.path.expanduser(typed)):  # noqa: PTH110, PTH111
        edges = read_edge_list(Path(path), agents)
    else:
        raise BadInput(
            f"network.topology: {typed!r:.200} is no topology or file.{suggest(typed, shapes)} "
            f"Choose from {', '.join(shapes)}, "
            "or give an edge-list file or links such as '0-1 1-2'."
        )
    return network.model_copy(update={"topology": topology.spell(edges)})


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
