"""`load`: the metrics of one run or many, with the settings that tell the runs apart."""

import pandas as pd

from orchestrator.analysis.labels import by_folder, differing_keys, label, settings_of, tell_apart
from orchestrator.config.sources import Folder
from orchestrator.storage.paths import as_path
from orchestrator.storage.results import find_runs


def load(path: Folder, /, *more: Folder) -> pd.DataFrame:
    """The metrics of a run, with a row for each epoch and seed.

    For a sweep, or several folders, columns in front say whose each row is: `run` (its folder), `label`
    (as in a report), `protocol`, and every other setting in which the runs differ.
    """
    runs = find_runs([path, *more])
    if not more and runs[0].path == as_path(path):
        return runs[0].metrics
    configs = settings_of(runs)
    keys = dict.fromkeys(["protocol", *differing_keys(configs)])
    settings = pd.DataFrame(
        {"run": name, "label": label(config, marks)} | {key: config.get(key) for key in keys if key != "seed"}
        for name, config, marks in zip(by_folder(runs), configs, tell_apart(runs), strict=True)
    )
    metrics = pd.concat([run.metrics for run in runs], keys=range(len(runs))).droplevel(1)
    tidy = settings.merge(metrics, left_index=True, right_index=True, suffixes=("", "_logged"))
    return tidy.reset_index(drop=True)
