"""Names runs by the fewest settings that tell them apart."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from orchestrator.config.sources import Flat, as_typed, as_words
from orchestrator.storage.results import Run
from quidpro.settings.run import ExperimentSettings

# A key comes after those that decide its default, so `profile=tuned` stands for all that it changes.
_ORDER = ("game", "agents", "profile", "game.", "protocol", "learner", "protocol.", "borrow.")
# Trial games find these for a PettingZoo game, so they come after the game's other keys.
_DERIVED = ("game.steps", "game.truncate", "game.autoscale_ranges")
# Where trained agents came from.
_ORIGINS = ("eval", "borrow")
# Runs that differ only in these are more trials of the same thing.
_SEEDS = ("seed", "seeds")


def is_experimental(key: str) -> bool:
    """Whether a key can change the results."""
    return key.split(".")[0] in (*ExperimentSettings.model_fields, *_ORIGINS)


def is_of_game(key: str) -> bool:
    return key.split(".")[0] in ("game", "agents")


def by_folder(runs: Sequence[Run]) -> dict[str, Run]:
    """Each run under its path from the folder that holds them all."""
    root = os.path.commonpath([run.path.resolve().parent for run in runs])
    return {run.path.resolve().relative_to(root).as_posix(): run for run in runs}


def settings_of(runs: Sequence[Run]) -> list[Flat]:
    """Each run's config, with any `borrow.<agent>`. An evaluation's also has `eval`, the trained run."""
    configs, origins = [run.config for run in runs], [run.origins for run in runs]
    folders = [Path(folder).parent for own in origins for folder, _ in own.values()]
    root = os.path.commonpath(folders) if folders else ""
    return [
        config | {key: os.path.relpath(folder, root) + seeds for key, (folder, seeds) in own.items()}
        for config, own in zip(configs, origins, strict=True)
    ]


def differing_keys(configs: Sequence[Flat]) -> list[str]:
    return [key for key in _keys(configs) if len({as_typed(config.get(key)) for config in configs}) > 1]


def tell_apart(runs: Sequence[Run]) -> list[Flat]:
    """For each run, the settings that single it out. Runs of one experiment on other seeds get the same."""
    named = zip(by_folder(runs), settings_of(runs), strict=True)
    configs = [_own(config) | {"folder": folder} for folder, config in named]
    marks: list[Flat] = [{} for _ in configs]
    groups = [list(range(len(configs)))]
    for key in _keys(configs):
        decides = is_experimental(key) and key not in _SEEDS
        finer: list[list[int]] = []
        for group in groups:
            by_value = defaultdict(list)
            splits = decides or _share_a_seed(configs[index] for index in group)
            for index in group:
                by_value[as_typed(configs[index].get(key)) if splits else ""].append(index)
            finer.extend(by_value.values())
            for index in group if len(by_value) > 1 else ():
                if configs[index].get(key) is not None:
                    marks[index][key] = configs[index][key]
        groups = finer
    return marks


def label(config: Flat, marks: Flat) -> str:
    """The protocol, then the marks, as in `mate token=1.5 agents=4`."""
    of_protocol = {
        key.removeprefix("protocol."): value for key, value in marks.items() if key.startswith("protocol.")
    }
    others = {key: value for key, value in marks.items() if key.split(".")[0] != "protocol"}
    return " ".join(filter(None, (config["protocol"], as_words(of_protocol), as_words(others))))


def _keys(configs: Sequence[Flat]) -> list[str]:
    def rank(key: str) -> tuple[int, ...]:
        group = "".join(key.partition(".")[:2])
        place = _ORDER.index(group) if group in _ORDER else len(_ORDER), key in _DERIVED
        return key == "folder", key in _SEEDS, not is_experimental(key), key == "epochs", *place

    return sorted(dict.fromkeys(key for config in configs for key in config), key=rank)


def _own(config: Flat) -> Flat:
    """The settings, less those in which a member of a mixed population is like everyone else."""
    return {
        key: value
        for key, value in config.items()
        if not (key.startswith("population.") and config.get(key.split(".", 2)[-1]) == value)
    }


def _share_a_seed(configs: Iterable[Flat]) -> bool:
    end = 0
    for first, count in sorted((config["seed"], config["seeds"]) for config in configs):
        if first < end:
            return True
        end = first + count
    return False
