"""Writes overhead.csv and the plot, and prints the tables."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from rich.table import Table

from orchestrator.analysis.overhead.plot import draw_growth
from orchestrator.analysis.overhead.table import FITTED_SIZES, PEERS, QUANTITIES, tabulate
from orchestrator.analysis.terminal import show, table
from orchestrator.storage.files import as_text, write_atomically
from orchestrator.storage.locking import writing_to
from orchestrator.storage.results import Run, Snapshot, find_runs, warn_of_damage
from quidpro.cores import usable_cores

_HEADS = ("messages", "frames", "bytes", "socket\nbytes", "uplink\nbytes")


def report(folders: Sequence[str | Path], out: Path) -> None:
    runs = _begun([Snapshot(run.path) for run in find_runs(folders)])
    for run in runs:
        warn_of_damage(run)
    rows = tabulate(runs)
    peers = rows[rows["kind"] == PEERS].copy()
    games = " on " + peers["game"] if peers["game"].nunique() > 1 else ""
    peers["name"] = (peers["protocol"] + games + " " + peers["variant"]).str.strip()
    shared = " ".join(f"{key}={_values(peers[key])}" for key in ("game", "seeds", "episodes", "window"))
    title = f"Peer traffic per agent and step ({shared})"
    texts = rows.map(lambda cell: as_text(cell) if isinstance(cell, str) else cell)
    with writing_to(out):
        content = texts.to_csv(index=False, float_format="%.12g", lineterminator="\n")
        write_atomically(out / "overhead.csv", content.encode())
        draw_growth(peers, title, out / "overhead.png", out / "overhead.pdf")
    show(
        "",
        *_tables(peers, title),
        *_remarks(peers),
        f"Results are in {out / 'overhead.csv'} and overhead.png",
    )


def _begun(runs: Sequence[Run]) -> Sequence[Run]:
    """Leaves out the run that an interruption caught before its first epoch, unless there is no other."""
    begun = [run for run in runs if run.summary.get("epochs")]
    if begun and len(begun) < len(runs):
        show(f"Leaving out {len(runs) - len(begun)} run(s) with no finished epoch.")
    return begun or runs


def _tables(peers: pd.DataFrame, title: str) -> Iterator[Table]:
    costs = table(title, "run", "agents", *_HEADS, "round ms\nmedian", "\np99")
    growth = table(
        f"Total traffic grows as N^k (fitted to the last {FITTED_SIZES} sizes)",
        "run",
        *_HEADS,
    )
    extra = table("Cost as a multiple of MATE's", "run", "agents", *_HEADS)
    for (name, topology, transport), curve in peers.groupby(["name", "topology", "transport"], sort=False):
        label = f"{name}, {topology:.30}, {transport}"
        for place, (_, row) in enumerate(curve.iterrows()):
            lead = ("" if place else label, str(row["agents"]))
            times = (_number(row[f"round_ms_{which}"]) for which in ("median", "p99"))
            costs.add_row(*lead, *_cells(row, "per_agent_step"), *times)
            if row["protocol"] != "mate" and any(multiples := _cells(row, "over_mate")):
                extra.add_row(*lead, *multiples)
        if any(exponents := _cells(curve.iloc[0], "exponent")):
            growth.add_row(label, *exponents)
    return (made for made in (costs, growth, extra) if made.rows)


def _remarks(peers: pd.DataFrame) -> Iterator[str]:
    epochs = _values(peers["epochs"])
    if peers["trained_for"].any():
        agents = f"had been trained for {_values(peers['trained_for'])} epochs"
    else:
        agents = f"began untrained, and the figures are means over their first {epochs} epoch(s)"
    yield f"Token traffic depends on behaviour. These agents {agents}."
    if (peers["transport"] == "mqtt").any():
        yield "Under mqtt, frames and bytes count both hops; uplink bytes are those that the agents wrote."
    if (crowded := peers["processes"] > (cores := usable_cores())).any():
        yield (
            f"Warning: with {peers['agents'][crowded].min()} agents or more, the processes outnumber this "
            f"machine's {cores} cores, so the times measure the machine. Counts and bytes are not affected."
        )


def _values(column: "pd.Series[Any]") -> str:
    return ",".join(map(str, dict.fromkeys(column)))


def _cells(row: "pd.Series[Any]", suffix: str) -> list[str]:
    return [_number(row[f"{name}_{suffix}"]) for name in QUANTITIES]


def _number(value: float) -> str:
    return "" if pd.isna(value) else f"{value:,.0f}" if value >= 100 else f"{value:.2f}"
