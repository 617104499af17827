"""Which agents have a link to each other."""

import itertools
import re
from collections.abc import Iterable

from quidpro.errors import BadInput
from quidpro.settings import RunSettings

Edge = tuple[int, int]

_SPELT_EDGE = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")


def neighbours(run: RunSettings) -> list[list[int]]:
    """For each agent, in order, those that it can talk to."""
    linked: list[set[int]] = [set() for _ in range(run.agents)]
    for one, other in _edges(run):
        linked[one].add(other)
        linked[other].add(one)
    return [sorted(peers) for peers in linked]


def spell(edges: Iterable[Edge]) -> str:
    """Edges as `network.topology` holds them: `0-1 1-2`. One graph has one spelling."""
    return " ".join(f"{one}-{other}" for one, other in sorted({(min(edge), max(edge)) for edge in edges}))


def read_spelt(text: str) -> list[Edge] | None:
    """The edges of a text such as `0-1 1-2`, or None for any other text."""
    matches = [_SPELT_EDGE.fullmatch(word) for word in text.replace(",", " ").split()]
    edges = [(int(match[1]), int(match[2])) for match in matches if match]
    return edges if edges and len(edges) == len(matches) else None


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
        case spelt:
            return read_spelt(spelt) or ()


def _circulant(agents: int, degree: int) -> Iterable[Edge]:
    """Links each agent on a circle to its nearest, and for an odd degree to the one opposite as well."""
    degree = min(degree, agents - 1)
    if degree % 2 and agents % 2:
        raise BadInput(f"network.degree={degree}: with {agents} agents, an odd number, it must be even")
    distances = [*range(1, degree // 2 + 1), *[agents // 2] * (degree % 2)]
    return ((agent, (agent + distance) % agents) for agent in range(agents) for distance in distances)
