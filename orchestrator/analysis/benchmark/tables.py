"""The cells of a benchmark's tables, and the words that explain them, for every format."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from orchestrator.analysis.benchmark.records import EXPLOIT, LOSS, LOSSY, TRAINED, Scores
from orchestrator.analysis.benchmark.standings import MARGIN, Standings
from orchestrator.analysis.reports.page import Cell, number
from orchestrator.analysis.reports.statistics import interval, mean
from orchestrator.config.sources import as_words

MARK, UNDECIDED_MARK = "✗", "?"
# For each answer of `is_exploitable`.
_MARKS = {True: MARK, None: UNDECIDED_MARK, False: ""}
EXPLOITABLE = (
    f"the whole 95% interval of the cheat's gain is above {MARGIN:.0%} of one agent's part of the gap "
    "between none and team."
)
UNDECIDED = "the interval includes that threshold, or is not known."
# The columns after the protocol's, and what each means.
COLUMNS = {
    "Welfare": "The sum of all agents' returns in an episode, over the last tenth of training.",
    "None to team": "That welfare on a scale from none (0%) to team (100%).",
    "Epochs": "When welfare had first come 90% of the way from its first value to its final one.",
    "Equality": "One minus the Gini coefficient of the agents' payoffs, so 1 if all get the same.",
    "Cheat's gain": "What agent 0 adds to its payoff by a best response to the frozen others. A learnt "
    "response gives a lower bound, so a small gain proves nothing. In a game of one step it is exact.",
    f"With {LOSS:.0%} loss": "The welfare of agents that trained with that share of all messages lost.",
    "Bytes per step": "The payload that all send together in one step of one episode, over all training.",
}
MEASURES = ("welfare", "epochs", "equality", "gain", "lossy_welfare", "bytes_per_step")
_PARTS = {TRAINED: "training", LOSSY: "training with loss", EXPLOIT: "the best response"}


class ScoreCell(NamedTuple):
    value: str
    # Half the width of its interval.
    reach: str = ""
    mark: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.mark, self.value, self.reach and f"± {self.reach}")))


def status(row: Scores) -> str:
    if row.absence:
        return row.absence[0]
    return "failed" if row.failures else "done" if row.measures.keys() >= set(MEASURES) else "pending"


def cells(game: Standings, row: Scores) -> list[ScoreCell]:
    """One for each of the `COLUMNS`."""
    if "welfare" not in row.measures:
        return [ScoreCell(status(row)), *[ScoreCell("")] * (len(COLUMNS) - 1)]

    def cell(measure: str, digits: int, part: str = TRAINED) -> ScoreCell:
        if measure not in row.measures:
            return ScoreCell("failed" if part in row.failures else "pending")
        centre, reach = mean(row.of(measure)), np.ptp(interval(row.of(measure))) / 2
        # A column's zeros, or a cost that is fixed, read better without `± 0`.
        shown = math.isfinite(reach) and round(reach, digits) > 0
        return ScoreCell(number(float(centre), digits), number(float(reach), digits) if shown else "")

    digits, mark = _digits(game), _MARKS[game.is_exploitable(row)] if "gain" in row.measures else ""
    return [
        cell("welfare", digits),
        ScoreCell(share(game, row)),
        cell("epochs", 0),
        cell("equality", 2),
        cell("gain", max(digits, 1), EXPLOIT)._replace(mark=mark),
        cell("lossy_welfare", digits, LOSSY),
        cell("bytes_per_step", int(0 < mean(row.of("bytes_per_step")) < 100)),
    ]


def share(game: Standings, row: Scores) -> str:
    return f"{number(100 * part, 0)}%" if math.isfinite(part := game.share(row)) else "–"


def _digits(game: Standings) -> int:
    largest = max(abs(game.welfare_of(row.protocol)) for row in game.scored)
    return 0 if largest >= 100 else 1 if largest >= 10 else 2


def caption(game: Standings) -> str:
    one, judged = game.conditions, [row for row in game.rows if "gain" in row.measures]
    seeds = f"Seeds {one.seeds[0]} to {one.seeds[-1]}" if len(one.seeds) > 1 else f"Seed {one.seeds[0]}"
    steps = f" of {one.steps} steps" if one.steps > 1 else ""
    text = f"{seeds}, {one.epochs} epochs of {one.episodes} episodes{steps}, {as_words(one.settings)}."
    if learnt := [row.protocol for row in judged if not row.exact]:
        which = (
            "Gains" if len(learnt) == len(judged) else f"Gains are exact, but those of {', '.join(learnt)}"
        )
        text += f" {which} are lower bounds, learnt in {one.response_epochs} epochs."
    elif judged:
        text += " Gains are exact."
    if judged and math.isfinite(game.margin):
        margin = number(game.margin, _digits(game) + 1)
        text += f" {MARK} marks a gain that is surely above {margin}, and {UNDECIDED_MARK} one that may be."
    return text


def notes(game: Standings) -> Iterator[str]:
    for row in game.rows:
        if row.absence:
            yield f"{row.protocol} ({row.absence[0]}): {_first_line(row.absence[1])}"
        for part, cause in row.failures.items():
            yield f"{row.protocol} ({_PARTS[part]} failed): {_first_line(cause)}"
        for warning in row.warnings:
            yield f"{row.protocol}: {warning}"


def _first_line(text: str) -> str:
    return text.partition("\n")[0].rstrip(".") + "."


def overview(games: Sequence[Standings]) -> dict[str, list[ScoreCell]]:
    """Each protocol's place between `none` and `team` in every game, the highest median first."""
    by_game = [{row.protocol: row for row in game.rows} for game in games]

    def place(name: str) -> tuple[float, str]:
        shares = [game.share(rows[name]) for game, rows in zip(games, by_game, strict=True) if name in rows]
        known = [one for one in shares if math.isfinite(one)]
        return -float(np.median(known)) if known else math.inf, name

    def cell(game: Standings, row: Scores | None) -> ScoreCell:
        if row is None or "welfare" not in row.measures:
            return ScoreCell(status(row) if row else "")
        return ScoreCell(share(game, row), mark=_MARKS[game.is_exploitable(row)])

    return {
        name: [cell(game, rows.get(name)) for game, rows in zip(games, by_game, strict=True)]
        for name in sorted({name for rows in by_game for name in rows}, key=place)
    }


def exact_row(game: Standings, row: Scores) -> dict[str, Cell]:
    """A row of benchmark.csv."""
    known: dict[str, Cell] = {
        "game": game.conditions.game,
        "protocol": row.protocol,
        "status": status(row),
    }
    for name in MEASURES:
        low, high = interval(row.of(name)).tolist()
        known |= {name: float(mean(row.of(name))), f"{name}_low": low, f"{name}_high": high}
    verdict, reasons = game.is_exploitable(row), row.absence[1:] if row.absence else row.failures.values()
    return known | {
        "none_to_team": game.share(row),
        "exploitable": math.nan if verdict is None else verdict,
        "exact": row.exact if "gain" in row.measures else math.nan,
        "reason": " ".join(map(_first_line, reasons)),
    }
