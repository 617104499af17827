"""The subcommand that searches for settings."""

import inspect
import shlex
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import orchestrator
from orchestrator.cli import parameters
from orchestrator.storage.figure_names import WELFARE, display_name
from quidpro.errors import BadInput

if TYPE_CHECKING:
    from orchestrator.experiments.tuning.tune import Tuning

_TRIALS_SHOWN = 5


def tune(
    words: parameters.Settings,
    out: parameters.RequiredOut,
    trials: Annotated[int, Option(metavar="N", help="How many settings to try in all")] = 30,
    metric: Annotated[str, Option(metavar="NAME", help="The column of metrics.csv to improve")] = WELFARE,
    last: Annotated[int, Option(metavar="N", help="Score the mean of this many last epochs")] = 50,
    minimise: Annotated[bool, Option("--minimise", help="Lower scores are better")] = False,
    prune: Annotated[bool, Option(help="Stop trials that lag and are not catching up")] = True,
    fresh_seeds: Annotated[int, Option(metavar="N", help="Test the winner on this many new seeds")] = 5,
    sampler_seed: Annotated[int, Option(metavar="N", help="The seed for drawing settings")] = 0,
    cores: parameters.Cores = None,
) -> None:
    """Search for the best settings, and test them on fresh seeds.

    Give a key choices (learner.layers=1,2), a range (learner.entropy=0..0.1) or a log range
    (learner.lr=1e-4..1e-1:log). Other settings stay fixed. Repeat the command to continue, with more
    --trials if you like.
    """
    from orchestrator.config.grid import parse_axes

    source, assignments = parameters.split_source(words)
    axes: dict[str, Any] = parse_axes(assignments)
    for key in axes.keys() & inspect.signature(orchestrator.tune).parameters.keys():
        raise BadInput(f"{key} is not a setting. `quidpro tune --help` lists the options.")
    done = orchestrator.tune(
        source,
        out=out,
        trials=trials,
        metric=metric,
        last=last,
        minimise=minimise,
        prune=prune,
        fresh_seeds=fresh_seeds,
        sampler_seed=sampler_seed,
        cores=cores,
        **axes,
    )
    _show(done, display_name(metric), minimise)


def _show(done: Tuning, metric: str, minimise: bool) -> None:
    import numpy as np
    import pandas as pd

    from orchestrator.analysis.reports.statistics import interval
    from orchestrator.analysis.terminal import show, table
    from orchestrator.config.sources import as_words
    from orchestrator.experiments.tuning.record import BEST, TRIALS

    # As text, or a column of whole numbers with a gap would turn into floats.
    trials = pd.read_csv(done.path / TRIALS, dtype=str, keep_default_na=False)
    counts = ", ".join(f"{count} {status}" for status, count in trials["status"].value_counts().items())
    finished = trials[trials["status"] == "done"].astype({"score": float})
    finished = finished.sort_values("score", ascending=minimise, kind="stable")
    keys = list(trials.columns.drop(["trial", "status", "score", "epochs", "note"]))
    best = table(f"Best trials ({counts})", "trial", metric, *keys)
    for row in finished.head(_TRIALS_SHOWN).to_dict("records"):
        best.add_row(row["trial"], f"{row['score']:.3f}", *(row[key] for key in keys))

    result = done.result
    result["tuned - untuned"] = result["tuned"] - result["untuned"]
    fresh = table(f"On fresh seeds {result.index[0]} to {result.index[-1]}", "", metric, "95% interval")
    for name in result:
        low, high = interval(scores := result[name].to_numpy(float))
        fresh.add_row(str(name), f"{scores.mean():.3f}", "" if np.isnan(low) else f"{low:.3f} to {high:.3f}")
    show(
        "",
        best,
        fresh,
        f"The winner is {as_words(done.best)}",
        f"All trials are in {done.path / TRIALS}",
        f"To train with the winner, run: quidpro run {shlex.quote(str(done.path / BEST))}",
    )
