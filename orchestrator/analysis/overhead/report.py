"""Writes overhead.csv and the plot, and prints the tables."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from rich.table import Table

from orchestrator.analysis.overhead.plot import draw_growth
from orchestrator.analysis.overhead.table import QUANTITIES, TIMES, drifting_keys, split_settings, tabulate
from orchestrator.analysis.terminal import show, table
from orchestrator.analysis.traffic import PEERS
from orchestrator.storage.files import as_text, write_atomically
from orchestrator.storage.locking import writing_to
from orchestrator.storage.results import Run, Snapshot, find_runs, warn_of_damage
from quidpro.cores import usable_cores


def report(folders: Sequence[str | Path], out: Path) -> None:
    runs = _begun([Snapshot(run.path) for run in find_runs(folders)])
    for run in runs:
        warn_of_damage(run)
    rows = tabulate(runs)
    peers = rows[rows["kind"] == PEERS].copy()
    games = " on " + peers["game"] if peers["game"].nunique() > 1 else ""
    own, of_network = zip(*map(_split_variant, peers["variant"]), strict=True)
    peers["name"] = (peers["protocol"] + games + " " + list(own)).str.strip()
    peers["via"] = (peers["transport"] + " " + list(of_network)).str.strip()
    shared = " ".join(f"{key}={_values(peers[key])}" for key in ("game", "seeds", "episodes", "window"))
    texts = rows.map(lambda cell: as_text(cell) if isinstance(cell, str) else cell)
    with writing_to(out):
        content = texts.to_csv(index=False, float_format="%.12g", lineterminator="\n")
        write_atomically(out / "overhead.csv", content.encode())
        draw_growth(
            peers, f"Peer traffic and time per step ({shared})", out / "overhead.png", out / "overhead.pdf"
        )
    show(
        "",
        *_tables(peers, shared),
        *_remarks(peers, drifting_keys(runs)),
        f"Results are in {out / 'overhead.csv'} and overhead.png",
    )


def _begun(runs: Sequence[Run]) -> Sequence[Run]:
    """Leaves out the run that an interruption caught before its first epoch, unless there is no other."""
    begun = [run for run in runs if run.summary.get("epochs")]
    if begun and len(begun) < len(runs):
        show(f"Leaving out {len(runs) - len(begun)} run(s) with no finished epoch.")
    return begun or runs


def _split_variant(variant: str) -> tuple[str, str]:
    """The settings that are not of the network, and those that are, without their prefix."""
    settings = split_settings(variant)
    of_network = [setting for setting in settings if setting.startswith("network.")]
    others = [setting for setting in settings if setting not in of_network]
    return " ".join(others), " ".join(setting.removeprefix("network.") for setting in of_network)


def _tables(peers: pd.DataFrame, shared: str) -> Iterator[Table]:
    # Without a broker, the agents write all of the socket bytes.
    hidden = () if peers["transport"].str.contains("mqtt").any() else ("uplink_bytes",)
    counted = [name for name in QUANTITIES if name not in hidden and peers[f"{name}_total"].notna().any()]
    heads = [name.replace("_", "\n") for name in counted]
    costs = table(
        f"A step: one agent's peer traffic, and the time ({shared})", "run", "agents", *heads, *TIMES
    )
    growth = table("One agent's traffic grows as its neighbours to the power of", "run", *heads)
    extra = table("Cost as a multiple of MATE's", "run", "agents", *heads, *TIMES)
    for (name, topology, via), curve in peers.groupby(["name", "topology", "via"], sort=False):
        label = f"{name}, {topology:.30}, {via}"
        for place, (_, row) in enumerate(curve.iterrows()):
            lead = ("" if place else label, str(row["agents"]))
            costs.add_row(*lead, *_cells(row, counted, "per_agent_step"), *_cells(row, TIMES, "per_step"))
            if row["protocol"] != "mate" and any(multiples := _cells(row, [*counted, *TIMES], "over_mate")):
                extra.add_row(*lead, *multiples)
        if any(exponents := _cells(curve.iloc[0], counted, "exponent")):
            growth.add_row(label, *exponents)
    return (made for made in (costs, growth, extra) if made.rows)


def _remarks(peers: pd.DataFrame, drifting: Sequence[str]) -> Iterator[str]:
    epochs = _values(peers["epochs"])
    if peers["trained_for"].any():
        agents = f"had been trained for {_values(peers['trained_for'])} epochs"
    else:
        agents = f"began untrained, and the figures are means over their first {epochs} epoch(s). "
        agents += "`--train EPOCHS` trains them first"
    yield f"Token traffic depends on behaviour. These agents {agents}."
    if drifting:
        yield (
            f"Warning: {', '.join(drifting)} changes with the number of agents, "
            "so not all of the growth is the protocol's."
        )
    if peers["transport"].str.contains("mqtt").any():
        yield "Under mqtt, frames and bytes count both hops; uplink bytes are those that the agents wrote."
    if (crowded := peers["processes"] > (cores := usable_cores())).any():
        yield (
            f"Warning: with {peers['agents'][crowded].min()} agents or more, the processes outnumber this "
            f"machine's {cores} cores, so the times measure the machine. Counts and bytes are not affected."
        )


def _values(column: pd.Series[Any]) -> str:
    return ",".join(map(str, dict.fromkeys(column)))


def _cells(row: pd.Series[Any], names: Sequence[str], suffix: str) -> list[str]:
    return [_number(row[f"{name}_{suffix}"]) for name in names]


def _number(value: float) -> str:
    return "" if pd.isna(value) else f"{value:,.0f}" if value >= 100 else f"{value:.2f}"
