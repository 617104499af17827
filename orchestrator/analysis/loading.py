"""`load`: the metrics of one run or many, with the settings that tell the runs apart."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.analysis.labels import differing_keys, label, tell_apart
from orchestrator.config.sources import Flat, Folder
from orchestrator.storage.paths import as_path
from orchestrator.storage.results import SIGNATURE, Run, find_runs
from quidpro.errors import BadInput

if TYPE_CHECKING:
    import pandas as pd


def folder_names(runs: Sequence[Run]) -> list[str]:
    """Each run's path from the folder that holds them all."""
    paths = [run.path.resolve() for run in runs]
    root = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(root).as_posix() for path in paths]


def settings_of(runs: Sequence[Run]) -> list[Flat]:
    """Each run's config. An evaluation's also has `eval`, the trained run, and its `borrow.<agent>`."""
    configs, origins = [run.config for run in runs], [run.origins for run in runs]
    for run, config in zip(runs, configs, strict=True):
        if missing := [key for key in SIGNATURE if key not in config]:
            raise BadInput(f"{run.path / 'config.yaml'} is damaged: it has no {missing[0]}")
    folders = [Path(folder).parent for own in origins for folder, _ in own.values()]
    root = os.path.commonpath(folders) if folders else ""
    return [
        config | {key: os.path.relpath(folder, root) + seeds for key, (folder, seeds) in own.items()}
        for config, own in zip(configs, origins, strict=True)
    ]


def load(path: Folder, /, *more: Folder) -> "pd.DataFrame":
    """The metrics of a run, with a row for each epoch and seed.

    For a sweep, or several folders, columns in front say whose each row is: `run` (its folder), `label`
    (as in a report), `protocol`, and every other setting in which the runs differ.
    """
    import pandas as pd

    runs = find_runs([path, *more])
    if not more and runs[0].path == as_path(path):
        return runs[0].metrics
    configs, names = settings_of(runs), folder_names(runs)
    keys = dict.fromkeys(["protocol", *differing_keys(configs)])
    settings = pd.DataFrame(
        {"run": name, "label": label(config, marks)} | {key: config.get(key) for key in keys if key != "seed"}
        for name, config, marks in zip(names, configs, tell_apart(configs, names), strict=True)
    )
    metrics = pd.concat([run.metrics for run in runs], keys=range(len(runs))).droplevel(1)
    tidy = settings.merge(metrics, left_index=True, right_index=True, suffixes=("", "_logged"))
    return tidy.reset_index(drop=True)
