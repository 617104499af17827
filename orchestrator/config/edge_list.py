"""Lists of links: a file with one on each line, or a text such as `0-1 1-2`."""

import functools
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from orchestrator.config.sources import read_small_file
from quidpro.errors import BadInput

Edge = tuple[int, int]

_EDGE = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")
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


def format_edges(edges: Iterable[Edge]) -> str:
    """Edges as `network.topology` holds them: `0-1 1-2`. Equal graphs give equal texts."""
    return " ".join(f"{one}-{other}" for one, other in sorted({(min(edge), max(edge)) for edge in edges}))


def parse_edges(text: str) -> list[Edge] | None:
    """The edges of a text such as `0-1 1-2`, or None for any other text."""
    matches = [_EDGE.fullmatch(word) for word in text.replace(",", " ").split()]
    edges = [(int(match[1]), int(match[2])) for match in matches if match]
    return edges if edges and len(edges) == len(matches) else None


def read_edge_list(path: Path, agents: int) -> list[Edge]:
    """A link is two numbers, and may be followed by a weight and words. A `#` starts a comment."""
    if b"\0" in (content := read_small_file(path)):
        raise BadInput(f"{path} is not UTF-8 text; in a spreadsheet, save it as CSV")
    # Only digits count, so a header in another encoding does no harm.
    text = content.decode("utf-8-sig", errors="replace")
    links: dict[str, Edge] = {}
    # For each line with a third number, whether that could as well be an agent's.
    thirds: dict[str, bool] = {}
    has_weight_column = has_data = False
    for number, whole_line in enumerate(text.splitlines(), 1):
        line, attributes = _ATTRIBUTES.subn("", _COMMENT.sub("", whole_line))
        words, place = _WORD.findall(_DECIMAL_COMMA.sub(r"\1.", line)), f"{path}, line {number}"
        match list(map(_number, words)):
            case [float(), float(), float(), float(), *_]:
                raise BadInput(
                    f"{place}: {whole_line.strip()!r:.60} is not a pair of agents' numbers, "
                    f"and may be a row of an adjacency matrix or list. {_ADVICE}"
                )
            case [float(one), float(other), *rest] if one.is_integer() and other.is_integer():
                links[place] = int(one), int(other)
                has_data |= bool(attributes) or any(value is not None for value in rest)
                if rest and (third := rest[0]) is not None:
                    # The last row of a matrix for three agents also ends in 0.
                    if third == 0:
                        raise BadInput(
                            f"{place}: a weight of 0 may mean no link, or this may be an adjacency matrix. "
                            f"{_ADVICE}"
                        )
                    # The 2.0 of `0 1 2.0` is not written as the agents are.
                    same_format = ("." in words[2]) == ("." in words[1])
                    thirds[place] = same_format and third in range(agents) and third != other
            case [_, *_] if links or not _is_heading(line):
                raise BadInput(f"{place}: {whole_line.strip()!r:.60} is not a pair of agents' numbers")
            case [_, _, _, *_]:
                *before, has_weight_column = (word.lower() == "weight" for word in words[:3])
                if any(before):
                    raise BadInput(f"{place}: put the two agents' columns before that of the weight")
    if not links:
        raise BadInput(f"{path} holds no link. {_ADVICE}")
    distinct = len({first for first, _ in links.values()}) == len(links)
    if thirds and all(thirds.values()) and distinct and not has_weight_column:
        raise BadInput(
            f"{next(iter(thirds))}: the third number may be a weight, or an agent of an adjacency list or "
            f"of numbered rows. {_ADVICE}, or put the heading from,to,weight first"
        )
    edges = [check_edge(edge, agents, place) for place, edge in links.items()]
    if has_data:
        _warn_of_unused_weights(path, text)
    return edges


# A sweep reads the same file for each of its combinations.
@functools.lru_cache(16)
def _warn_of_unused_weights(path: Path, _text: str) -> None:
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
