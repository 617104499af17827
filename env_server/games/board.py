"""What a game on a grid says of one episode, so that it can be drawn."""

from typing import Literal, TypedDict

# (row, column), from the top left.
Cell = tuple[int, int]


class Item(TypedDict):
    look: Literal["coin", "apple", "waste"]
    cell: Cell
    # The agent whose colour it has.
    owner: int | None


class Board(TypedDict):
    """Plain Python values, as it is written to the trace."""

    size: Cell
    agents: list[Cell]
    # The agents that are out of play for now.
    frozen: list[int]
    items: list[Item]
