"""Reads a topology from a file with a link on each line."""

import re
from pathlib import Path

from orchestrator.config.sources import MAX_FILE_BYTES
from quidpro.errors import BadInput
from quidpro.topology import Edge

# Whatever spreadsheets, networkx and people put between and around two numbers.
_WORD = re.compile(r"(?:(?<!\d)-(?=\d))?[^\s,;|\"'`{}()\[\]<>-]+")
_COLUMN_BREAK = re.compile(r"[,;|\t]")
# Not a spreadsheet's error, such as #N/A or #REF!
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")
_AGENT = re.compile(r"(-?\d{1,9})(?:\.0+)?")


def read_edge_list(path: Path, agents: int) -> list[Edge]:
    """A link is two numbers, and may be followed by words. A `#` starts a comment."""
    edges: list[Edge] = []
    for number, whole_line in enumerate(_read(path).splitlines(), 1):
        line, place = _COMMENT.sub("", whole_line), f"{path}, line {number}"
        match _numbers(line):
            case [int(one), int(other), *rest] if all(word is None for word in rest):
                edges.append(check_edge((one, other), agents, place))
            case [_, *_] if edges or not _is_heading(line):
                raise BadInput(f"{place}: {whole_line.strip()!r:.60} is not a pair of agents' numbers")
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


def _numbers(text: str) -> list[int | None]:
    """Each word as a number, or as None if it is none."""
    return [int(match[1]) if (match := _AGENT.fullmatch(word)) else None for word in _WORD.findall(text)]


def _is_heading(line: str) -> bool:
    """`agent 1,agent 2` is one, since no column starts with a number. `n/a,2` is a damaged link."""
    return all(word is None for column in _COLUMN_BREAK.split(line) for word in _numbers(column)[:1])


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
