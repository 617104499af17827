"""A report's page, and the files beside it. Users' text is escaped for each format."""

import base64
import contextlib
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from orchestrator.analysis.plots.style import drawing
from orchestrator.storage.files import as_text, numbered, to_csv, write_atomically

Cell = str | int | float

_LINKED = re.compile(r'<a href="([a-z0-9-]+\.(?:png|pdf|csv|tex))">[A-Z]{3}</a>')
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "#$%&_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "−": "$-$", "\n": " "}
)


@dataclass(frozen=True)
class ReportTable:
    # Each row's cells by column, formatted for reading.
    rows: Sequence[Mapping[str, str]]
    # The rows at full precision for the CSV file, if they differ.
    exact: Sequence[Mapping[str, Cell]] = ()
    # How many of the first columns hold text. The rest hold numbers.
    text_columns: int = 1

    @property
    def cells(self) -> list[list[str]]:
        return _grid(self.rows)

    def as_csv(self) -> bytes:
        return to_csv(map(_csv_cell, row) for row in _grid(self.exact or self.rows))

    def as_latex(self) -> str:
        """A `tabular` for the booktabs package."""
        head, *body = (" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in self.cells)
        columns = ("l" * self.text_columns).ljust(len(self.cells[0]), "r")
        lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", head, r"\midrule", *body, r"\bottomrule"]
        return "\n".join([*lines, r"\end{tabular}", ""])


class Page:
    def __init__(self, folder: Path, title: str) -> None:
        self._folder, self._title = folder, title
        self._blocks: list[dict[str, Any]] = []
        self._names: set[str] = set()

    def heading(self, text: str) -> None:
        self._blocks.append({"kind": "heading", "text": text})

    def text(self, text: str, warning: bool = False) -> None:
        self._blocks.append({"kind": "text", "text": text, "warning": warning})

    @contextlib.contextmanager
    def plot(self, name: str, caption: str, columns: float = 1, rows: float = 1) -> Iterator[Figure]:
        with self.plot_files(name, caption) as paths, drawing(*paths, columns=columns, rows=rows) as plot:
            yield plot

    @contextlib.contextmanager
    def plot_files(self, name: str, caption: str) -> Iterator[list[Path]]:
        """Adds a plot that the caller writes to the two paths given, a PNG and a PDF."""
        paths = self._paths(name, "png", "pdf")
        yield paths
        png = base64.b64encode(paths[0].read_bytes()).decode()
        self._blocks.append({"kind": "plot", "caption": caption, "files": paths, "png": png})

    def table(self, name: str, caption: str, table: ReportTable) -> None:
        csv, latex = paths = self._paths(name, "csv", "tex")
        write_atomically(csv, table.as_csv())
        write_atomically(latex, table.as_latex().encode())
        self._blocks.append({"kind": "table", "caption": caption, "files": paths, "table": table})

    def write(self) -> Path:
        templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
        html = templates.get_template("page.html").render(title=self._title, blocks=self._blocks)
        path = self._folder / "report.html"
        earlier = path.read_text("utf-8", "replace") if path.exists() else ""
        write_atomically(path, html.encode())
        # Files left by an earlier report would look like part of this one.
        for name in set(_LINKED.findall(earlier)) - set(_LINKED.findall(html)):
            (self._folder / name).unlink(missing_ok=True)
        return path

    def _paths(self, name: str, *suffixes: str) -> list[Path]:
        stem = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:100]
        unique = next(name for name in numbered(stem) if name not in self._names)
        self._names.add(unique)
        return [self._folder / f"{unique}.{suffix}" for suffix in suffixes]


def number(value: float, digits: int = 2) -> str:
    """With a real minus sign, and a dash for what is undefined."""
    return f"{value:z,.{digits}f}".replace("-", "−") if math.isfinite(value) else "–"


def span(low: float, high: float, digits: int = 2) -> str:
    return f"[{number(low, digits)}, {number(high, digits)}]" if math.isfinite(low) else "–"


def _grid(rows: Sequence[Mapping[str, Any]]) -> list[list[Any]]:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    return [columns, *([row.get(column, "") for column in columns] for row in rows)]


def _csv_cell(cell: Cell) -> Cell:
    if isinstance(cell, str):
        return as_text(cell)
    return "" if math.isnan(cell) else cell
