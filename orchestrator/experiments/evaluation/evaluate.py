"""`evaluate`: plays a trained run's agents, and writes the results to a new run folder."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.analysis.terminal import show
from orchestrator.analysis.traces.episode import read_episode
from orchestrator.config.sources import Flat, Folder, flatten
from orchestrator.experiments.borrowing.agents import changes_behaviour
from orchestrator.experiments.evaluation.preparation import Evaluation, prepare
from orchestrator.experiments.runs import execute
from orchestrator.storage.figure_names import WELFARE, display_name
from orchestrator.storage.paths import as_path
from orchestrator.storage.results import Run


def evaluate(
    folder: Folder,
    changes: Mapping[str, Any] | None = None,
    /,
    *,
    out: Folder | None = None,
    gif: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Plays a trained run without learning, and returns a new run folder with the results.

    `settings` change the circumstances, as in `evaluate(run, deviants={0: "silent"}, borrow={1: other})`.
    They may also come as a mapping of dotted keys, `changes`.
    With `gif`, the first traced episode is drawn as `episode.gif` in the new folder.
    """
    given = flatten(changes or {}) | flatten(settings)
    if gif and not given.get("trace.epochs"):
        given["trace.epochs"] = 1
    evaluation = prepare(as_path(folder), given)
    path = as_path(out) if out else _unused_path(evaluation.trained.run.path)
    played = execute(evaluation.plan, path, quiet, initialise=evaluation.initialise)
    if gif:
        # Deferred, because matplotlib is slow to import.
        from orchestrator.analysis.traces.animation import write_gif

        write_gif(read_episode(played), path / "episode.gif")
    if not quiet:
        show(*_remarks(evaluation, given), *[f"Drew {path / 'episode.gif'}"] * gif)
    return played


def _unused_path(trained: Path) -> Path:
    """Not under `runs/`, where a report would take it for another run."""
    paths = (Path("evals", f"{trained.resolve().name}-{count}") for count in itertools.count(1))
    return next(path for path in paths if not path.exists())


def _remarks(evaluation: Evaluation, given: Flat) -> list[str]:
    trained, protocol = evaluation.trained, evaluation.plan.run.protocol.name
    remark = f"These are the agents of {trained.run.path} after epoch {trained.epoch}"
    if evaluation.borrowed:
        remark += f", with agent {', '.join(str(one.agent) for one in evaluation.borrowed)} borrowed"
    if welfare := trained.run.summary.get("final", {}).get(WELFARE):
        remark += f". Its training ended with a {display_name(WELFARE)} of {welfare['mean']:.3f}"
    remarks = [f"{remark}."]
    disturbed = any(key.startswith(("deviants.", "network.")) and key != "network.window" for key in given)
    if disturbed and not changes_behaviour(protocol):
        remarks.append(
            f"Under protocol={protocol} messages change only what agents learn from, so here the network and "
            "deviants move the shaped returns and the traffic, but no action. To see more, train with them."
        )
    return remarks
