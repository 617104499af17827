"""Reads a topology from a file with a link on each line."""

import re
from pathlib import Path

from orchestrator.config.sources import MAX_FILE_BYTES
from quidpro.errors import BadInput
from quidpro.topology import Edge

# Whatever spreadsheets, networkx and people put between and around two numbers.
_CELL = re.compile(r"(?:(?<![0-9])-(?=[0-9]))?[^\s,;|\"'{}()\[\]<>-]+")
_AGENT = re.compile(r"(-?[0-9]{1,9})(?:\.0+)?")


def read_edge_list(path: Path, agents: int) -> list[Edge]:
    """Lines without a number, before the first link, are a header. A `#` starts a comment."""
    edges: list[Edge] = []
    for number, line in enumerate(_read(path).splitlines(), 1):
        cells = _CELL.findall(line.partition("#")[0])
        numbers = [int(match[1]) for cell in cells if (match := _AGENT.fullmatch(cell))]
        if not cells or not (edges or _AGENT.fullmatch(cells[0]) or len(numbers) > 1):
            continue
        if len(numbers) != 2 or len(cells) != 2:
            raise BadInput(f"{path}, line {number}: {line.strip()!r:.60} is not a pair of agents' numbers")
        edges.append(check_edge((numbers[0], numbers[1]), agents, f"{path}, line {number}"))
    if not edges:
        raise BadInput(f"{path} holds no link; write a pair of agents' numbers on each line, such as 0,1")
    return edges


def check_edge(edge: Edge, agents: int, place: str) -> Edge:
    for agent in edge:
        if agent not in range(agents):
            raise BadInput(
                f"{place}: there is no agent {agent}; with agents={agents} they are 0 to {agents - 1}"
            )
    if edge[0] == edge[1]:
        raise BadInput(f"{place}: agent {edge[0]} is linked to itself")
    return edge


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise BadInput(f"{path} is larger than {MAX_FILE_BYTES} bytes")
    if b"\0" in content:
        raise BadInput(f"{path} is not UTF-8 text; in a spreadsheet, save it as CSV")
    # Only digits count, so a header in another encoding does no harm.
    return content.decode("utf-8-sig", errors="replace")
