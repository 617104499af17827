"""metrics.csv: a row for each epoch and seed, appended as the run goes."""

import contextlib
import csv
import io
import itertools
import math
import tempfile
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from orchestrator.storage.figure_names import WELFARE
from orchestrator.storage.files import as_text, natural_order, sync, to_csv, write_atomically
from orchestrator.storage.metrics_reader import FINAL_EPOCHS, INDEX, final_means, read_metrics
from quidpro.arrays import Figures

_GROUPS = ("return_", "payoff_", "shaped_return_", "messages", "payload_bytes")


class MetricsFile:
    """Keeps a copy that has no name, so that saving over the file during the run loses no row."""

    def __init__(self, path: Path, seeds: range, headlines: tuple[str, ...] = ()) -> None:
        self._path, self._seeds, self._first = path, seeds, (WELFARE, *headlines)
        self._columns: list[str] = []
        # The columns that were wholly empty on reopening. Any that the run does not log are a spreadsheet's.
        self._empty: set[str] = set()
        self._recent: deque[list[str]] = deque(maxlen=FINAL_EPOCHS * len(seeds))
        self._copy: IO[bytes] = io.BytesIO()

    def reopen(self, epoch: int, summary: Mapping[str, Any], notify: Callable[[str], None]) -> None:
        """Goes on after an epoch. Changes nothing if the file lacks any row up to there."""
        self._notify, content = notify, b""
        if epoch:
            table = read_metrics(self._path, self._seeds, summary, epoch)[: epoch * len(self._seeds)]
            self._empty = set(table.columns[table.isna().all()])
            found, header = self._path.read_bytes(), to_csv([list(table)])
            lines = found[len(header) :].splitlines(keepends=True)[: len(table)]
            index = table[INDEX].to_numpy().tolist()
            in_place = all(
                line.startswith(b"%d,%d," % tuple(place)) and line.count(b",") == table.shape[1] - 1
                for line, place in zip(lines, index, strict=False)
            )
            content = header + b"".join(lines)
            if not (found.startswith(header) and in_place and content.endswith(b"\n")):
                self._keep_edited(found)
                figures = table.drop(columns=INDEX).to_numpy(float).tolist()
                content = header + to_csv(
                    [*place, *map(_cell, row)] for place, row in zip(index, figures, strict=True)
                )
        self.close()
        self._copy = tempfile.TemporaryFile(dir=self._path.parent)  # noqa: SIM115
        self._replace(content)

    def close(self) -> None:
        # On a full disk this fails too, and must not hide the cause.
        with contextlib.suppress(OSError):
            self._copy.close()

    def rewind(self, epoch: int) -> None:
        """Drops the rows after an epoch."""
        self._restore()
        header = to_csv([[*INDEX, *self._columns]])
        lines = self._own()[len(header) :].splitlines(keepends=True)
        self._replace(header + b"".join(lines[: epoch * len(self._seeds)]) if epoch else b"")

    def set_aside(self) -> Path | None:
        """Moves the file, if it holds anything, to a name that is free."""
        return self._path.rename(self._free_name("earlier")) if self._size() else None

    def append(self, epoch: int, figures: Figures) -> None:
        # A change that keeps the size is found at the next checkpoint.
        if self._size() != self._copy.tell():
            self._restore()
        figures = {as_text(name): values for name, values in figures.items()}
        if self._empty or not figures.keys() <= set(self._columns):
            self._set_columns(sorted(set(self._columns) - self._empty | set(figures), key=self._column_order))
            self._empty.clear()
        undefined = np.full(len(self._seeds), np.nan)
        table = np.array([figures.get(column, undefined) for column in self._columns]).T.tolist()
        rows = [
            [str(seed), str(epoch), *map(_cell, values)]
            for seed, values in zip(self._seeds, table, strict=True)
        ]
        self._copy.write(content := to_csv(rows))
        with self._path.open("ab") as file:
            file.write(content)
        self._recent.extend(rows)

    def sync(self) -> None:
        self._restore()
        sync(self._path)

    def final_figures(self) -> dict[str, dict[str, float | None]]:
        """Each column's mean over the last epochs, with its standard deviation between seeds."""
        table = np.array([[float(cell or "nan") for cell in row[2:]] for row in self._recent])
        final: dict[str, dict[str, float | None]] = {}
        for name, column in zip(self._columns, table.T, strict=False):
            means = final_means(column, len(self._seeds))
            if not np.isfinite(means).all():
                # JSON has no word for infinity.
                final[name] = {"mean": None, "std": None}
            elif len(means):
                spread = float(means.std(ddof=1)) if len(means) > 1 else None
                final[name] = {"mean": float(means.mean()), "std": spread}
        return final

    def _restore(self) -> None:
        """Puts the run's own rows back, if something else has written the file."""
        own, found = self._own(), self._path.read_bytes() if self._size() else b""
        if found != own:
            if not own.startswith(found):
                self._keep_edited(found)
            write_atomically(self._path, own)

    def _keep_edited(self, content: bytes) -> None:
        write_atomically(kept := self._free_name("edited"), content)
        self._notify(
            f"Another program has saved {self._path}. The run writes it anew, and keeps that as {kept}"
        )

    def _column_order(self, name: str) -> tuple[int, list[str | int]]:
        if name in self._first:
            return self._first.index(name) - len(self._first), []
        group = next((index for index, prefix in enumerate(_GROUPS) if name.startswith(prefix)), len(_GROUPS))
        return group, natural_order(name)

    def _set_columns(self, columns: list[str]) -> None:
        header, rows = [*INDEX, *columns], csv.DictReader(io.StringIO(self._own().decode(), newline=""))
        self._replace(to_csv([header, *([row.get(name, "") for name in header] for row in rows)]))

    def _replace(self, content: bytes) -> None:
        write_atomically(self._path, content)
        self._copy.seek(0)
        self._copy.write(content)
        self._copy.truncate()
        rows = csv.reader(io.StringIO(content.decode(), newline=""))
        self._columns = next(rows, [])[2:]
        self._recent.clear()
        self._recent.extend(rows)

    def _own(self) -> bytes:
        self._copy.seek(0)
        return self._copy.read()

    def _size(self) -> int:
        try:
            return self._path.stat().st_size
        except FileNotFoundError:
            return 0

    def _free_name(self, word: str) -> Path:
        names = (self._path.with_name(f"metrics-{word}-{number}.csv") for number in itertools.count(1))
        return next(name for name in names if not name.exists())


def _cell(value: float) -> str:
    if math.isnan(value):
        return ""
    return str(int(value)) if value.is_integer() else f"{value:.8g}"
