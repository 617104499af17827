"""metrics.csv: a row for each epoch and seed, appended as the run goes."""

import csv
import itertools
import math
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from orchestrator.folder.files import as_text, natural_order, sync, to_csv, write_atomically
from quidpro.arrays import Figures
from quidpro.errors import BadInput

# Final figures are means over this many of the last epochs.
FINAL_EPOCHS = 50

_FIRST = ("efficiency", "own_coin_rate", "cooperation_rate", "agreement_rate")
_GROUPS = ("return_", "shaped_return_", "messages")


class MetricsFile:
    def __init__(self, path: Path, seeds: range) -> None:
        self._path, self._seeds = path, seeds
        self._columns: list[str] = []
        self._recent: deque[list[str]] = deque(maxlen=FINAL_EPOCHS * len(seeds))

    def rewind(self, epoch: int) -> None:
        """Drops the rows after an epoch, with any that a crash cut short."""
        self._columns = []
        self._recent.clear()
        with self._path.open("a+b") as file:
            file.seek(0)
            if epoch:
                rows = csv.reader(line.decode() for line in iter(file.readline, b"") if line.endswith(b"\n"))
                try:
                    self._read(rows, epoch)
                except (ValueError, csv.Error) as error:
                    raise BadInput(
                        f"{self._path} is not as the run left it ({error}), so the run cannot go on. "
                        "Put the file back, or run config.yaml into a new folder."
                    ) from None
            file.truncate(file.tell())

    def set_aside(self) -> Path | None:
        """Moves the file, if it holds anything, to a name that is free."""
        if not (self._path.exists() and self._path.stat().st_size):
            return None
        names = (self._path.with_name(f"metrics-earlier-{number}.csv") for number in itertools.count(1))
        return self._path.rename(next(n for n in names if not n.exists()))

    def append(self, epoch: int, figures: Figures) -> None:
        figures = {as_text(name): values for name, values in figures.items()}
        if not figures.keys() <= set(self._columns):
            self._widen(sorted({*self._columns, *figures}, key=_column_order))
        undefined = np.full(len(self._seeds), np.nan)
        table = np.array([figures.get(column, undefined) for column in self._columns]).T.tolist()
        rows = [
            [str(seed), str(epoch), *map(_cell, values)]
            for seed, values in zip(self._seeds, table, strict=True)
        ]
        with self._path.open("ab") as file:
            file.write(to_csv(rows))
        self._recent.extend(rows)

    def sync(self) -> None:
        sync(self._path)

    def final_figures(self) -> dict[str, dict[str, float | None]]:
        """Each column's mean over the last epochs, with its standard deviation between seeds."""
        table = np.array([[float(cell or "nan") for cell in row[2:]] for row in self._recent])
        final: dict[str, dict[str, float | None]] = {}
        for name, column in zip(self._columns, table.T, strict=False):
            means = np.ma.masked_invalid(column.reshape(-1, len(self._seeds))).mean(axis=0).compressed()
            if len(means):
                final[name] = {"mean": means.mean(), "std": means.std(ddof=1) if len(means) > 1 else None}
        return final

    def _read(self, rows: Iterator[list[str]], epochs: int) -> None:
        header = next(rows, [])
        self._columns = header[2:]
        for epoch in range(1, epochs + 1):
            for seed in self._seeds:
                row = next(rows, [])
                if row[:2] != [str(seed), str(epoch)] or len(row) != len(header):
                    raise ValueError(f"the row of seed {seed} and epoch {epoch} is not in its place")
                self._recent.append(row)

    def _widen(self, columns: list[str]) -> None:
        """Makes room for figures that are logged for the first time."""
        header = ["seed", "epoch", *columns]
        with self._path.open(newline="", encoding="utf-8") as file:
            rows = [[row.get(name, "") for name in header] for row in csv.DictReader(file)]
        write_atomically(self._path, to_csv([header, *rows]))
        self._columns = columns
        self._recent.clear()
        self._recent.extend(rows)


def _cell(value: float) -> str:
    if math.isnan(value):
        return ""
    return str(int(value)) if value.is_integer() else f"{value:.8g}"


def _column_order(name: str) -> tuple[int, list[str | int]]:
    if name in _FIRST:
        return _FIRST.index(name) - len(_FIRST), []
    group = next((index for index, prefix in enumerate(_GROUPS) if name.startswith(prefix)), len(_GROUPS))
    return group, natural_order(name)
