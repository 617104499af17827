"""`schelling`: what a cooperator and a defector earn, against the number of other cooperators."""

import itertools
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from orchestrator.analysis.plots.schelling import draw_schelling
from orchestrator.analysis.reports.statistics import interval
from orchestrator.analysis.terminal import show, table
from orchestrator.config.sources import Folder, flatten
from orchestrator.experiments.cross_play.populations import AgentPool, AgentSource, Population
from orchestrator.storage.files import write_atomically
from orchestrator.storage.locking import writing_to
from orchestrator.storage.paths import as_path
from quidpro.arrays import Array, Bools
from quidpro.dice import Dice
from quidpro.errors import BadInput

_COOPERATIVE, _SELFISH = AgentSource(0), AgentSource(1)
# Every way to seat a number of cooperators is played if there are at most so many, as with up to 6 agents.
_MOST_SEATINGS = 20


def schelling(
    cooperative: Folder,
    selfish: Folder,
    changes: Mapping[str, Any] | None = None,
    /,
    *,
    out: Folder,
    cores: int | None = None,
    quiet: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """Plays every mixture of the two runs' agents, and returns `schelling.csv`.

    `settings`, or the dotted keys in `changes`, are for the evaluations, as in `episodes=500`.
    Called again, it plays only what is new.
    """
    folders, out = {"cooperative": as_path(cooperative), "selfish": as_path(selfish)}, as_path(out)
    if folders["cooperative"].resolve() == folders["selfish"].resolve():
        raise BadInput(f"{folders['selfish']} is given twice; give a cooperative run, then a selfish one")
    pool = AgentPool(folders, flatten(changes or {}) | flatten(settings))
    seated = np.concatenate([seatings(pool.agents, count) for count in range(pool.agents + 1)])
    populations = [
        Population(_COOPERATIVE.run, tuple(_COOPERATIVE if one else _SELFISH for one in row))
        for row in seated
    ]
    played = pool.payoffs(populations, out, cores, quiet)
    payoffs = _by_other_cooperators(seated, np.array([played[one] for one in populations]))
    rows = pd.MultiIndex.from_product(
        [pool.seeds[_COOPERATIVE.run], range(pool.agents)], names=["seed", "other_cooperators"]
    )
    results = pd.DataFrame(payoffs.reshape(-1, 2), rows, ["cooperator", "defector"]).reset_index()
    with writing_to(out):
        write_atomically(out / "schelling.csv", results.to_csv(index=False, lineterminator="\n").encode())
        draw_schelling(payoffs, out / "schelling.png", out / "schelling.pdf")
    if not quiet:
        _show(payoffs, out)
    return results


def seatings(agents: int, cooperators: int) -> Bools:
    """[seating, seat]: where the cooperators sit. Every seat holds one equally often."""
    if math.comb(agents, cooperators) <= _MOST_SEATINGS:
        chosen = itertools.combinations(range(agents), cooperators)
        return np.array([np.isin(range(agents), seats) for seats in chosen])
    # The seats stand in shuffled circles, around each of which the cooperators move one place at a time.
    draws = Dice([0], "seatings", cooperators).uniform(math.ceil(_MOST_SEATINGS / agents), agents)[0]
    places = draws.argsort(kind="stable")
    return np.concatenate([(places + turn) % agents < cooperators for turn in range(agents)])


def _by_other_cooperators(seated: Bools, payoffs: Array) -> Array:
    """[seating, seat] and [seating, seed, seat] -> [seed, other cooperators, (cooperator, defector)]."""
    others, by_seed = seated.sum(axis=1, keepdims=True) - seated, payoffs.swapaxes(0, 1)
    means = [
        [by_seed[:, (others == count) & kind].mean(axis=1) for kind in (seated, ~seated)]
        for count in range(seated.shape[1])
    ]
    return np.array(means).transpose(2, 0, 1)


def _show(payoffs: Array, out: Path) -> None:
    header = ("other cooperators", "cooperator", "defector", "gain by defecting", "95% interval")
    means = table("Mean payoffs over seeds", *header)
    for count, (cooperator, defector) in enumerate(payoffs.transpose(1, 2, 0)):
        low, high = interval(gain := defector - cooperator)
        numbers = (f"{own.mean():.3f}" for own in (cooperator, defector, gain))
        means.add_row(str(count), *numbers, f"[{low:.3f}, {high:.3f}]" if len(gain) > 1 else "")
    show("", means, f"Wrote {out / 'schelling.csv'} and {out / 'schelling.png'}")
