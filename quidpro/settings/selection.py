"""A selection of epochs, agents or episodes, such as `3`, `1-5 8`, `100-` or `all`."""

import functools
import re
import sys
from typing import Annotated

from pydantic import BeforeValidator

ALL = "all"
OPEN_END = sys.maxsize

# 1,500 could be one number or two, and 5 000 is surely one.
_GROUPED = re.compile(r"(?<![0-9])(0[0-9]|[0-9]{1,3},[0-9]{3}(?![0-9]))")
_SPAN = re.compile(r"([0-9]{1,19})(-([0-9]{1,19})?)?")


@functools.cache
def spans(selection: str) -> tuple[range, ...]:
    if selection == ALL:
        return (range(OPEN_END),)
    found = []
    for word in selection.split():
        if not (match := _SPAN.fullmatch(word)):
            raise ValueError("write a number or ranges, such as 3, '1-5 8', 100- or all")
        first, dash, last = match.groups()
        found.append(range(int(first), OPEN_END if dash and not last else int(last or first) + 1))
        if not found[-1]:
            raise ValueError(f"the range {word} runs backwards")
    return tuple(found)


def selects(selection: str | None, number: int) -> bool:
    return selection is not None and any(number in span for span in spans(selection))


def count_selected(selection: str, among: range) -> int:
    """Does not go through the numbers, of which there may be very many."""
    count, counted_to = 0, among.start
    for span in sorted(spans(selection), key=lambda span: span.start):
        count += len(range(max(span.start, counted_to), min(span.stop, among.stop)))
        counted_to = max(counted_to, span.stop)
    return count


def parse_selection(typed: object) -> str | None:
    if typed is None:
        return None
    text = " ".join(map(str, typed)) if isinstance(typed, list | tuple | range) else str(typed)
    if _GROUPED.search(text):
        raise ValueError(
            "that may be one number or several; write numbers without thousands separators or leading zeros, "
            "and put spaces between them"
        )
    text = " ".join(text.lower().replace("–", "-").replace(" - ", "-").replace(",", " ").split())
    return text if spans(text) else None


# None selects nothing.
Selection = Annotated[str | None, BeforeValidator(parse_selection)]
