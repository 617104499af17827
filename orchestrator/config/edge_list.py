"""Reads a topology from a file with a link on each line."""

import functools
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from orchestrator.config.sources import MAX_FILE_BYTES
from orchestrator.config.topology import Edge
from quidpro.errors import BadInput

# Whatever spreadsheets, networkx and people put between and around two numbers.
_WORD = re.compile(r"(?:(?<!\d)-(?=\d))?(?:[\d.]+[eE]-\d+|[^\s,;|\"'`{}()\[\]<>-]+)")
_COLUMN_BREAK = re.compile(r"[,;|\t]")
# Not a spreadsheet's error, such as #N/A or #REF!
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")
# networkx's attributes of a link, as in `0 1 {'weight': 4}`.
_ATTRIBUTES = re.compile(r"(?<=\d)[\s,;|\"]*\{['\"].*")
_DECIMAL_COMMA = re.compile(r"^((?:[^;\t,]+[;\t]){2}\"?-?\d+),(?=\d)")
_NUMBER = re.compile(r"-?\d{1,30}(?:\.\d*)?(?:[eE][-+]?\d{1,2})?")
_ADVICE = "Write one link on each line, such as 0,1"


@dataclass(frozen=True)
class _Link:
    place: str
    edge: Edge
    # A number right after the two agents, which may be a weight or a sign of another format.
    third: float | None
    # Whether that is written as the agents are, which the 2.0 of `0 1 2.0` is not.
    alike: bool
    has_data: bool


def read_edge_list(path: Path, agents: int) -> list[Edge]:
    """A link is two numbers, and may be followed by a weight and words. A `#` starts a comment."""
    links: list[_Link] = []
    headed = False
    for number, whole_line in enumerate((text := _read(path)).splitlines(), 1):
        line, attributes = _ATTRIBUTES.subn("", _COMMENT.sub("", whole_line))
        words, place = _WORD.findall(_DECIMAL_COMMA.sub(r"\1.", line)), f"{path}, line {number}"
        match list(map(_number, words)):
            case [float(), float(), float(), float(), *_]:
                raise BadInput(
                    f"{place}: {whole_line.strip()!r:.60} is not a pair of agents' numbers, "
                    f"and may be a row of an adjacency matrix or list. {_ADVICE}"
                )
            case [float(one), float(other), *rest] if one.is_integer() and other.is_integer():
                alike = bool(rest) and ("." in words[2]) == ("." in words[1])
                has_data = bool(attributes) or any(value is not None for value in rest)
                links.append(_Link(place, (int(one), int(other)), next(iter(rest), None), alike, has_data))
            case [_, *_] if links or not _is_heading(line):
                raise BadInput(f"{place}: {whole_line.strip()!r:.60} is not a pair of agents' numbers")
            case [_, _, _, *_]:
                *before, headed = (word.lower() == "weight" for word in words[:3])
                if any(before):
                    raise BadInput(f"{place}: put the two agents' columns before that of the weight")
    if not links:
        raise BadInput(f"{path} holds no link. {_ADVICE}")
    _check_weights(links, agents, headed)
    edges = [check_edge(link.edge, agents, link.place) for link in links]
    if any(link.has_data for link in links):
        _say_weights_are_unused(path, text)
    return edges


def _check_weights(links: list[_Link], agents: int, headed: bool) -> None:
    """Refuses a third column that makes as much sense as something else."""
    triples = [link for link in links if link.third is not None]
    for link in triples:
        # The last row of a matrix for three agents also ends in 0.
        if link.third == 0:
            raise BadInput(
                f"{link.place}: a weight of 0 may mean no link, or this may be an adjacency matrix. {_ADVICE}"
            )
    distinct = len({link.edge[0] for link in links}) == len(links)
    third_agents = all(
        link.alike and link.third in range(agents) and link.third != link.edge[1] for link in triples
    )
    if triples and distinct and third_agents and not headed:
        raise BadInput(
            f"{triples[0].place}: the third number may be a weight, or an agent of an adjacency list or "
            f"of numbered rows. {_ADVICE}, or put the heading from,to,weight first"
        )


# A sweep reads the same file for each of its combinations.
@functools.lru_cache(16)
def _say_weights_are_unused(path: Path, _text: str) -> None:
    print(
        f"{path}: the weights and other data of links are not used; all links count alike.", file=sys.stderr
    )


def check_edge(edge: Edge, agents: int, place: str) -> Edge:
    for agent in edge:
        if agent not in range(agents):
            raise BadInput(
                f"{place}: there is no agent {agent}; with agents={agents} they are 0 to {agents - 1}"
            )
    if edge[0] == edge[1]:
        raise BadInput(f"{place}: agent {edge[0]} is linked to itself")
    return edge


def _number(word: str) -> float | None:
    return float(word) if _NUMBER.fullmatch(word) else None


def _is_heading(line: str) -> bool:
    """`agent 1,agent 2` is one, since no column starts with a number. `n/a,2` is a damaged link."""
    firsts = (word for column in _COLUMN_BREAK.split(line) for word in _WORD.findall(column)[:1])
    return all(_number(word) is None for word in firsts)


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
