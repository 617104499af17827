"""Writes a benchmark's report from the records in its folder, as far as they go."""

import base64
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import jinja2
import pandas as pd
from rich.console import Console
from rich.table import Table

from orchestrator.analysis.benchmark import tables
from orchestrator.analysis.benchmark.plot import draw_plot
from orchestrator.analysis.benchmark.records import NONE, TEAM
from orchestrator.analysis.benchmark.standings import Standings, read_standings
from orchestrator.analysis.benchmark.tables import (
    COLUMNS,
    MARK,
    UNDECIDED_MARK,
    caption,
    cells,
    notes,
    overview,
)
from orchestrator.analysis.reports.page import ReportTable
from orchestrator.analysis.terminal import show, table
from orchestrator.storage.files import write_atomically
from orchestrator.storage.locking import writing_to

_OVERVIEW = (
    "Welfare from none (0%) to team (100%). "
    f"{MARK} marks what is exploitable, and {UNDECIDED_MARK} what is undecided."
)
_INTERVALS = "Values are means over seeds, ± half of a 95% t interval unless that rounds to 0."


def report(folder: Path, quiet: bool) -> pd.DataFrame:
    games = read_standings(folder)
    rows = [tables.exact_row(game, row) for game in games for row in game.rows]
    stem, plotted = folder / "benchmark", [game for game in games if game.scored]
    with writing_to(folder):
        if plotted:
            draw_plot(plotted, stem.with_suffix(".png"), stem.with_suffix(".pdf"))
        png = stem.with_suffix(".png").read_bytes() if plotted else b""
        write_atomically(stem.with_suffix(".csv"), ReportTable([], rows).as_csv())
        write_atomically(stem.with_suffix(".md"), "\n\n".join(_markdown(games)).encode() + b"\n")
        write_atomically(page := stem.with_suffix(".html"), _html(games, png).encode())
    if not quiet:
        _show(games)
        show(f"The page with the plot is {page}")
    return pd.DataFrame(rows).astype({"exploitable": "boolean", "exact": "boolean"})


def _show(games: Sequence[Standings]) -> None:
    console = Console(markup=False, emoji=False)
    shown = [_terminal_table(game, intervals=True) for game in games]
    unlimited = console.options.update_width(10**4)
    fits = not console.is_terminal or all(
        console.measure(one, options=unlimited).maximum <= console.width for one in shown
    )
    for game, whole in zip(games, shown, strict=True):
        show("", whole if fits else _terminal_table(game, intervals=False), caption(game), *notes(game))
    if len(games) > 1:
        summary = table("All games", "Protocol", *(game.conditions.game for game in games))
        for name, own in overview(games).items():
            summary.add_row(name, *map(str, own))
        show("", summary, _OVERVIEW)
    show(_INTERVALS if fits else "Values are means over seeds. A wider terminal shows their intervals.")


def _terminal_table(game: Standings, intervals: bool) -> Table:
    shown = table(game.title, "Protocol", *(textwrap.fill(name, 9) for name in COLUMNS))
    # Without intervals, the columns then fit into 80 characters.
    shown.padding, shown.pad_edge = (0, int(intervals), 0, 0), False
    shown.columns[0].overflow = "fold"
    columns = zip(*(cells(game, row) for row in game.rows), strict=True)
    for row, *texts in zip(game.rows, *(_aligned(one, intervals) for one in columns), strict=True):
        shown.add_row(row.protocol, *texts)
    return shown


def _aligned(column: Sequence[tables.ScoreCell], intervals: bool) -> list[str]:
    """The means under one another. Rich would strip plain spaces from the end of a cell."""
    reaches = [f" ±{cell.reach}" if cell.reach and intervals else "" for cell in column]
    width = max(map(len, reaches))
    return [
        str(cell._replace(reach="")) + reach.ljust(width, "\N{NO-BREAK SPACE}")
        for cell, reach in zip(column, reaches, strict=True)
    ]


def _markdown(games: Sequence[Standings]) -> Iterator[str]:
    if len(games) > 1:
        rows = ([name, *own] for name, own in overview(games).items())
        yield from (_OVERVIEW, _markdown_table(["Protocol", *(game.title for game in games)], rows))
    for game in games:
        yield f"## {_escaped(game.title)}"
        rows = ([row.protocol, *cells(game, row)] for row in game.rows)
        yield from (_markdown_table(["Protocol", *COLUMNS], rows), _escaped(caption(game)))
        if listed := [f"- {_escaped(note)}" for note in notes(game)]:
            yield "\n".join(listed)
    yield _INTERVALS


def _markdown_table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    first, *rest = ("| " + " | ".join(_escaped(str(cell)) for cell in row) + " |" for row in (head, *rows))
    return "\n".join([first, "|---|" + "--:|" * (len(head) - 1), *rest])


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text)


def _html(games: Sequence[Standings], png: bytes) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    return templates.get_template("page.html").render(
        games=games,
        png=base64.b64encode(png).decode(),
        tables=tables,
        references=(NONE, TEAM),
        overview_caption=_OVERVIEW,
        intervals=_INTERVALS,
    )
