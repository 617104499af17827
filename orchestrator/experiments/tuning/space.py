"""The settings that a search holds fixed, those that it varies, and the plan for any choice of them."""

import math
import numbers
import re
from dataclasses import dataclass, replace
from typing import Any

from orchestrator.analysis.labels import is_experimental
from orchestrator.config.grid import Axes, Point, Refusals, applicable, combine
from orchestrator.config.idle import idle_keys
from orchestrator.config.overrides import gather
from orchestrator.config.resolve import resolve
from orchestrator.config.sources import Flat, Source, as_typed, flatten, parse_value
from quidpro.errors import BadInput
from quidpro.plan import Plan

# For each searched key, the number from its range or the index of its choice.
Draw = dict[str, float]

_RANGE = re.compile(r"(?>([-+.]*\d[^:/]*?)\.\.)([^:/]*)(?::(.*))?")
_SAME_IN_ALL_TRIALS = ("epochs", "seed", "seeds")
# With larger ends, the width of a range could be infinite.
_LARGEST = 1e307
_IN_MEMORY = {"transport": "memory"}


@dataclass(frozen=True)
class Range:
    """The numbers from `low` to `high`, both included. They are whole where the setting must be."""

    low: float
    high: float
    # Whether each factor of ten is as likely as any other.
    log: bool = False

    def __str__(self) -> str:
        return f"{self.low}..{self.high}" + ":log" * self.log


def is_whole(span: Range) -> bool:
    return isinstance(span.low, int) and isinstance(span.high, int)


class Space:
    def __init__(self, source: Source, axes: Axes) -> None:
        """Raises `BadInput` for a key that applies nowhere, or a value with which nothing can be played."""
        read = {key: _read(key, values) for key, values in axes.items()}
        self._source = source
        self.fixed = {key: one[0] for key, one in read.items() if isinstance(one, list) and len(one) == 1}
        self.searched = {key: values for key, values in read.items() if key not in self.fixed}
        self._check_keys()
        # Plans in which every choice, and each end of every range, takes part.
        self.extremes = self._extremes()
        self._check_epochs()
        self.searched = {key: self._typed(key, values) for key, values in self.searched.items()}

    def chosen(self, draw: Draw) -> Flat:
        """The drawn values, without those that have no effect beside the others."""
        values = flatten({key: _value(self.searched[key], number) for key, number in draw.items()})
        in_effect = self.settings(values)
        return {key: value for key, value in values.items() if key in in_effect}

    def settings(self, chosen: Flat) -> Flat:
        """What `run` takes. With nothing chosen, these are the untuned settings."""
        return applicable(gather(self._source, flatten(self.fixed) | chosen))

    def plan(self, chosen: Flat, **changes: int) -> Plan:
        """In memory, which is fastest and gives the same results, unless the settings ask for more."""
        given = self.settings(chosen) | changes
        if not given.keys() & {"transport", "launcher"} and not idle_keys(given | _IN_MEMORY):
            given |= _IN_MEMORY
        return resolve(given)

    def _check_keys(self) -> None:
        if not self.searched:
            raise BadInput(
                "there is nothing to search. Give a key choices, as in learner.layers=1,2, "
                "or a range, as in learner.lr=1e-4..1e-1:log"
            )
        for key in self.searched:
            if key in _SAME_IN_ALL_TRIALS:
                raise BadInput(f"{key} must be the same in every trial, so give it one value")

    def _check_epochs(self) -> None:
        """The default length depends on other settings, and a longer trial would have an unfair lead."""
        labels = {point.plan.run.epochs: point.label for point in self.extremes}
        if (few := min(labels)) != (many := max(labels)):
            raise BadInput(
                f"epochs is {few} by default with {labels[few]}, and {many} with {labels[many]}. "
                "It must be the same in every trial, so give it one value"
            )

    def _extremes(self) -> list[Point]:
        ends = {
            key: [values.low, values.high] if isinstance(values, Range) else values
            for key, values in self.searched.items()
        }
        # One key at a time, since all combinations would be too many.
        corners = [{key: values[end] for key, values in ends.items()} for end in (0, -1)]
        tried = [corner | {key: value} for corner in corners for key in ends for value in ends[key]]
        choices = list({repr(one): flatten(self.fixed | one) for one in tried}.values())
        refused: Refusals = []
        keys = {key for one in tried for key in flatten(one)}
        points = combine(self._source, choices, keys, refused)
        if not points:
            raise refused[0][1]
        for key, values in ends.items():
            if not is_experimental(key):
                raise BadInput(f"{key} changes no result, so give it one value")
            for value in values:
                setting = flatten({key: value}).items()
                errors = [error for varied, error in refused if setting <= varied.items()]
                if len(errors) == sum(setting <= choice.items() for choice in choices):
                    raise errors[0]
        return [Point(point.varied, self.plan(point.varied)) for point in points]

    def _typed(self, key: str, values: Range | list[Any]) -> Range | list[Any]:
        """A range with ends of the setting's own type, so that `0..1` of a probability is not two values."""
        if not isinstance(values, Range):
            return values
        whole = all(isinstance(point.varied.get(key, 0), int) for point in self.extremes)
        kind = int if whole else float
        return replace(values, low=kind(values.low), high=kind(values.high))


def as_searched(values: Range | list[Any]) -> str:
    """As a user would type them."""
    return str(values) if isinstance(values, Range) else ",".join(map(as_typed, values))


def _read(key: str, values: list[Any]) -> Range | list[Any]:
    spans = [span for value in values if (span := _as_range(key, value))]
    if not spans:
        return list({repr(value): value for value in values}.values())
    if len(values) > 1:
        raise BadInput(f"{key}: give choices or one range, not both")
    (span,) = spans
    if not all(map(_is_number, (span.low, span.high))):
        raise BadInput(f"{key}={span}: the ends of a range must be numbers")
    if span.low >= span.high:
        raise BadInput(f"{key}={span}: a range goes from a lower number to a higher one")
    if span.log and span.low <= 0:
        raise BadInput(f"{key}={span}: a log range must begin above 0")
    return span


def _as_range(key: str, value: Any) -> Range | None:
    if not (isinstance(value, str) and (match := _RANGE.fullmatch(value))):
        return value if isinstance(value, Range) else None
    low, high, scale = match.groups()
    if scale not in (None, "log"):
        raise BadInput(f"{key}={value}: write a range as LOW..HIGH or LOW..HIGH:log")
    return Range(parse_value(low), parse_value(high), log=bool(scale))


def _is_number(value: Any) -> bool:
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return real and abs(value) < _LARGEST


def _value(values: Range | list[Any], drawn: float) -> Any:
    if not isinstance(values, Range):
        return values[int(drawn)]
    if is_whole(values):
        return int(drawn)
    # About three digits that matter, for a settings file that people read.
    scale = min(values.high - values.low, drawn if values.log else math.inf)
    return min(max(round(drawn, 2 - math.floor(math.log10(scale))), values.low), values.high)
