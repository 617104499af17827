"""The one reader of metrics.csv. People open that file in spreadsheets, so it is checked at every reading."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from orchestrator.storage.figure_names import WELFARE
from orchestrator.storage.summary import is_done
from quidpro.arrays import Floats, ratio
from quidpro.errors import BadInput
from quidpro.lazy import LazyModule

# Imported where it is used, since a new run would otherwise wait for it before it starts.
if TYPE_CHECKING:
    import pandas as pd
else:
    pd = LazyModule("pandas")

# Final figures are means over this many of the last epochs.
FINAL_EPOCHS = 50
INDEX = ["seed", "epoch"]
# A spreadsheet saves numbers as it shows them, which drops the last digits of very small ones.
_TOLERANCE = 1e-6


def read_metrics(
    path: Path, seeds: range, summary: Mapping[str, Any], epochs: int | None = None
) -> pd.DataFrame:
    """Every whole epoch, in order. There must be at least `epochs`, by default those of the summary."""
    content = path.read_bytes() if path.exists() else b""
    epochs = summary.get("epochs", 0) if epochs is None else epochs
    whole_lines = content[: content.rfind(b"\n") + 1]
    try:
        try:
            return _checked(whole_lines, seeds, summary, epochs)
        except ValueError:
            # A last line with no end may be still being written, so it counts only if it is needed.
            if content == whole_lines:
                raise
            return _checked(content, seeds, summary, epochs)
    except ValueError as error:
        cause = str(error).strip() if path.exists() else "the file is missing"
        raise BadInput(
            f"{path} is not as the run left it: {cause}. "
            "Put the file back, or run config.yaml into a new folder."
        ) from None


def parse_csv(content: bytes, dtype: type[str] | None = None) -> pd.DataFrame:
    """Only an empty cell counts as missing. Raises `ValueError` for a row with more cells than the header."""
    # In the first row, pandas would take a spare cell for an index, and shift every column.
    pd.read_csv(io.BytesIO(content), header=None, nrows=2, dtype=str, encoding_errors="replace")
    return pd.read_csv(
        io.BytesIO(content),
        dtype=dtype,
        keep_default_na=False,
        na_values=[""],
        encoding_errors="replace",
        low_memory=False,
    )


def final_means(values: Floats, seeds: int) -> Floats:
    """From a column's last rows, the mean of each seed that has any."""
    by_seed = values[-FINAL_EPOCHS * seeds :].reshape(-1, seeds)
    with np.errstate(invalid="ignore"):
        counts = np.count_nonzero(~np.isnan(by_seed), axis=0)
        means: Floats = ratio(np.nansum(by_seed, axis=0), counts)[counts > 0]
    return means


def _checked(content: bytes, seeds: range, summary: Mapping[str, Any], epochs: int) -> pd.DataFrame:
    final, summarised = summary.get("final", {}), summary.get("epochs", 0)
    table = _in_order(_parse(content, {*INDEX, WELFARE, *final}), seeds, epochs)
    if len(rows := table[: summarised * len(seeds)]) == summarised * len(seeds):
        _compare(rows, final, len(seeds))
    return rows if is_done(summary) and epochs <= summarised else table


def _parse(content: bytes, known: set[str]) -> pd.DataFrame:
    """The columns of numbers. Empty rows and columns of notes are left out."""
    content = content or ",".join([*INDEX, WELFARE]).encode()
    if not set(INDEX) <= set(pd.read_csv(io.BytesIO(content), nrows=0, encoding_errors="replace")):
        raise ValueError(
            "its first line must name the columns seed and epoch, in UTF-8 with commas between, "
            f"and begins {content[:30].decode(errors='replace').splitlines()[0]!r}"
        )
    table = parse_csv(content)
    table = table.loc[:, ~table.columns.str.startswith("Unnamed: ")]
    for name in table.select_dtypes(exclude="number"):
        cells = table[name].dropna().astype(str)
        numbers = pd.to_numeric(cells, errors="coerce")
        if not len(texts := cells[numbers.isna()]):
            table[name] = numbers.astype(float)
        elif name in known or len(texts) < len(cells) / 2:
            raise ValueError(f"the column {name} holds {texts.iloc[0]!r:.40}, which is not a number")
        else:
            del table[name]
    return table.dropna(how="all")


def _in_order(table: pd.DataFrame, seeds: range, epochs: int) -> pd.DataFrame:
    table = table.sort_values(["epoch", "seed"], ignore_index=True)
    seed, epoch = table["seed"], table["epoch"]
    for wrong, fault in (
        (~(seed.isin(seeds) & (epoch >= 1) & (epoch % 1 == 0)), "is not one of this run"),
        (table.duplicated(INDEX), "is there twice"),
    ):
        if wrong.any():
            row = wrong.argmax()
            raise ValueError(f"the row of seed {seed[row]:.0f} and epoch {epoch[row]:.0f} {fault}")
    places = (epoch - 1) * len(seeds) + (seed - seeds.start)
    unbroken = int((places == table.index).sum())
    if unbroken < max(len(table), epochs * len(seeds)):
        finished, place = divmod(unbroken, len(seeds))
        raise ValueError(f"the row of seed {seeds[place]} and epoch {finished + 1} is missing")
    table = table[: unbroken - unbroken % len(seeds)].astype(dict.fromkeys(INDEX, "int64"))
    return table[[*INDEX, *table.columns.drop(INDEX)]]


def _compare(table: pd.DataFrame, final: Mapping[str, Any], seeds: int) -> None:
    for name, figure in final.items():
        if name not in table:
            raise ValueError(f"the column {name} is missing")
        means = final_means(table[name].to_numpy(float), seeds)
        found, stated = means.mean() if len(means) else np.nan, figure["mean"]
        # Release 0.1.0 stated a mean even for a figure with infinite values, by leaving those out.
        comparable = stated is not None and np.isfinite(means).all()
        if comparable and not np.isclose(found, stated, _TOLERANCE, _TOLERANCE):
            raise ValueError(
                f"its numbers were rounded or edited, as the final {name} comes to {found:.8g}, "
                f"and summary.json has {stated:.8g}"
            )
