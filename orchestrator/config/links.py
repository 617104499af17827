"""Which roles a run has, and which of them are linked."""

import itertools
import os
import typing
from collections.abc import Iterable
from pathlib import Path

from agent_node.protocols import find_protocol
from orchestrator.config.edge_list import Edge, check_edge, format_edges, parse_edges, read_edge_list
from quidpro.errors import BadInput
from quidpro.plan import ENV
from quidpro.plugins.catalogue import suggest
from quidpro.settings import RunSettings
from quidpro.settings.network import NamedTopology, NetworkSettings


def with_explicit_edges(network: NetworkSettings, agents: int) -> NetworkSettings:
    """Lists the links of an edge-list file, so that neither roles nor config.yaml need the file."""
    typed, names = network.topology, typing.get_args(NamedTopology)
    if typed in names:
        return network
    if edges := parse_edges(typed):
        edges = [check_edge(edge, agents, "network.topology") for edge in edges]
    elif os.path.exists(path := os.path.expanduser(typed)):  # noqa: PTH110
        edges = read_edge_list(Path(path), agents)
    else:
        raise BadInput(
            f"network.topology: {typed!r:.200} is no topology or file.{suggest(typed, names)} "
            f"Choose from {', '.join(names)}, or give an edge-list file or links such as '0-1 1-2'."
        )
    return network.model_copy(update={"topology": format_edges(edges)})


def link_roles(run: RunSettings) -> dict[str, tuple[str, ...]]:
    protocol = find_protocol(run.protocol.name)
    neighbours: list[set[int]] = [set() for _ in range(run.agents)]
    for one, other in _edges(run):
        neighbours[one].add(other)
        neighbours[other].add(one)
    if protocol.needs_everyone and any(len(peers) < run.agents - 1 for peers in neighbours):
        raise BadInput(
            f"network.topology: under protocol={run.protocol.name} every agent must hear every other, "
            "so the topology must be full"
        )
    agents = tuple(map(str, range(run.agents)))
    links: dict[str, tuple[str, ...]] = {ENV: agents}
    for agent, peers in zip(agents, neighbours, strict=True):
        links[agent] = (ENV, *map(str, sorted(peers)), *protocol.third_parties)
    return links | dict.fromkeys(protocol.third_parties, agents)


def _edges(run: RunSettings) -> Iterable[Edge]:
    match run.network.topology:
        case "full":
            return itertools.combinations(range(run.agents), 2)
        case "star":
            return ((0, agent) for agent in range(1, run.agents))
        case "ring":
            return _circulant(run.agents, 2)
        case "regular":
            return _circulant(run.agents, run.network.degree)
        case text:
            return parse_edges(text) or ()


def _circulant(agents: int, degree: int) -> Iterable[Edge]:
    """Links each agent on a circle to its nearest, and for an odd degree to the one opposite as well."""
    degree = min(degree, agents - 1)
    if degree % 2 and agents % 2:
        raise BadInput(f"network.degree={degree}: with {agents} agents, an odd number, it must be even")
    distances = [*range(1, degree // 2 + 1), *[agents // 2] * (degree % 2)]
    return ((agent, (agent + distance) % agents) for agent in range(agents) for distance in distances)
