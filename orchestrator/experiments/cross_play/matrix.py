"""`cross_play`: what an agent earns among partners from another seed or run."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from orchestrator.analysis.labels import by_folder
from orchestrator.analysis.plots.cross_play import draw_cross_play
from orchestrator.analysis.terminal import show, table
from orchestrator.config.sources import Flat, Folder, flatten
from orchestrator.experiments.cross_play.populations import AgentPool, AgentSource, Population
from orchestrator.storage.files import as_text, to_csv, write_atomically
from orchestrator.storage.locking import writing_to
from orchestrator.storage.paths import as_path
from orchestrator.storage.results import find_runs
from quidpro.arrays import Array
from quidpro.errors import BadInput

_FIGURES = ["payoff", "partner_payoff", "welfare"]
# A larger matrix does not fit in a terminal.
_MOST_SHOWN = 10


def cross_play(
    folder: Folder,
    /,
    *more: Folder,
    out: Folder,
    cores: int | None = None,
    quiet: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """Plays an agent of each run among partners from each run, and returns `cross-play.csv`.

    With a single run, its seeds take the place of the runs. `settings` are for the evaluations, as in
    `episodes=500`. Called again, it plays only what is new.
    """
    return play_matrix([folder, *more], flatten(settings), as_path(out), cores, quiet)


def play_matrix(
    folders: Sequence[Folder], given: Flat, out: Path, cores: int | None, quiet: bool
) -> pd.DataFrame:
    # `out` may lie within a sweep's folder.
    runs = [run for run in find_runs(folders) if out.resolve() not in run.path.resolve().parents]
    if not runs:
        raise BadInput(f"--out: {out} holds the trained runs; choose another folder")
    pool = AgentPool({name: run.path for name, run in by_folder(runs).items()}, given)
    if len(runs) > 1:
        pairs = [
            (AgentSource(own), partners) for own, partners in itertools.product(range(len(runs)), repeat=2)
        ]
    elif len(pool.seeds[0]) > 1:
        pairs = [(AgentSource(0, shift), 0) for shift in range(len(pool.seeds[0]))]
    else:
        raise BadInput(f"{runs[0].path}: cross-play needs several seeds, or several runs")

    populations = {pair: _in_each_seat(*pair, pool.agents) for pair in pairs}
    payoffs = pool.payoffs(itertools.chain(*populations.values()), out, cores, quiet)
    parts = [_rows(pool, *pair, np.array([payoffs[one] for one in own])) for pair, own in populations.items()]
    results = pd.concat(parts, ignore_index=True)
    if len(runs) == 1:
        results = results.sort_values(["seed", "partner_seed"], ignore_index=True)
    side = "run" if len(runs) > 1 else "seed"
    means = results.groupby([side, f"partner_{side}"], sort=False)[_FIGURES].mean()
    matrices = {figure: means[figure].unstack(sort=False) for figure in ("payoff", "welfare")}
    with writing_to(out):
        safe = results.assign(**{name: results[name].map(as_text) for name in ("run", "partner_run")})
        write_atomically(out / "cross-play.csv", to_csv([safe.columns, *safe.to_numpy().tolist()]))
        draw_cross_play(matrices, side, out / "cross-play.png", out / "cross-play.pdf")
    if not quiet:
        _show(matrices, side, out)
    return results


def _in_each_seat(own: AgentSource, partners: int, agents: int) -> list[Population]:
    seats = range(agents)
    return [
        Population(partners, tuple(own if other == seat else AgentSource(partners) for other in seats))
        for seat in seats
    ]


def _rows(pool: AgentPool, own: AgentSource, partners: int, payoffs: Array) -> pd.DataFrame:
    """A row for each seed, from payoffs as [the lone agent's seat, seed, agent]."""
    payoff, welfare = payoffs.diagonal(axis1=0, axis2=2).mean(axis=1), payoffs.sum(axis=2).mean(axis=0)
    return pd.DataFrame(
        {
            "run": pool.names[own.run],
            "seed": np.roll(pool.seeds[own.run], -own.shift),
            "partner_run": pool.names[partners],
            "partner_seed": pool.seeds[partners],
            "payoff": payoff,
            "partner_payoff": (welfare - payoff) / (pool.agents - 1),
            "welfare": welfare,
        }
    )


def _show(matrices: dict[str, pd.DataFrame], side: str, out: Path) -> None:
    if len(payoffs := matrices["payoff"]) <= _MOST_SHOWN:
        title = f"The payoff of an agent from each row's {side}, among partners from each column's"
        shown = table("", side, *map(str, payoffs.columns))
        for name, row in payoffs.iterrows():
            shown.add_row(str(name), *(f"{value:.3f}" for value in row))
        show("", title, shown)
    together = np.eye(len(payoffs), dtype=bool)
    for figure, matrix in matrices.items():
        same, other = (matrix.to_numpy()[cells].mean() for cells in (together, ~together))
        show(f"The mean {figure} is {same:.3f} in self-play, and {other:.3f} in cross-play.")
    show(f"Wrote {out / 'cross-play.csv'} and {out / 'cross-play.png'}")
