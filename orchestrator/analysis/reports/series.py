"""Sorts runs into what a report compares: a section for each game, with a series for each experiment."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from orchestrator.analysis.labels import is_of_game, label, tell_apart
from orchestrator.analysis.reports.statistics import mean
from orchestrator.config.sources import as_words
from orchestrator.storage.epoch import is_count
from orchestrator.storage.figure_names import WELFARE
from orchestrator.storage.metrics_reader import FINAL_EPOCHS
from orchestrator.storage.results import Run
from quidpro.arrays import Floats


@dataclass(frozen=True)
class Series:
    """The seeds of one experiment, up to the last epoch that all of them have finished."""

    label: str
    # By figure, each [seed, epoch].
    curves: dict[str, Floats]
    runs: tuple[Run, ...] = ()
    # The epochs of its longest run.
    longest: int = 0

    @property
    def seeds(self) -> int:
        return len(self.curves[WELFARE])

    @property
    def epochs(self) -> int:
        return int(self.curves[WELFARE].shape[1])

    def has(self, figure: str) -> bool:
        return figure in self.curves and not np.isnan(self.curves[figure]).all()

    def curve(self, figure: str) -> Floats:
        return self.curves.get(figure, np.full((self.seeds, self.epochs), np.nan))

    def final(self, figure: str, epoch: int | None = None) -> Floats:
        """Each seed's mean over the last epochs, or over those up to an earlier one."""
        return mean(self.curve(figure)[:, :epoch][:, -FINAL_EPOCHS:], axis=1)

    def final_mean(self, figure: str = WELFARE) -> float:
        return float(mean(self.final(figure)))


def main_figures(runs: Sequence[Run]) -> list[str]:
    """Welfare, and the figures for which the runs' games and protocols ask a curve."""
    displays = [run.display for run in runs]
    return list(
        dict.fromkeys([WELFARE, *(name for one in displays for name in (*one.headlines, *one.curves))])
    )


def read_series(name: str, runs: Sequence[Run], also: Collection[str] = ()) -> Series | None:
    """The main figures, the counts of traffic and `also`; or nothing, before any run's first epoch."""
    wanted = {"seed", "epoch", *main_figures(runs), *also}
    begun, tables = [], []
    for run in runs:
        if len(metrics := run.metrics):
            begun.append(run)
            tables.append(
                metrics[[figure for figure in metrics.columns if figure in wanted or is_count(figure)]]
            )
    if not tables:
        return None
    lengths = [int(table["epoch"].max()) for table in tables]
    epochs = min(lengths)
    seeds = np.unique(np.concatenate([table["seed"].unique() for table in tables]))
    curves: defaultdict[str, Floats] = defaultdict(lambda: np.full((len(seeds), epochs), np.nan))
    for table in tables:
        rows = table[table["epoch"] <= epochs]
        places = seeds.searchsorted(rows["seed"]), rows["epoch"].to_numpy() - 1
        for figure in rows.columns.drop(["seed", "epoch"]):
            curves[figure][places] = rows[figure]
    return Series(name, dict(curves), tuple(begun), max(lengths))


def sort_into_sections(runs: Sequence[Run]) -> dict[str, dict[str, list[Run]]]:
    """The runs by the title of their section and the label of their series. `protocol=none` comes first."""
    configs, marks = [run.config for run in runs], tell_apart(runs)
    of_game = [{key: value for key, value in own.items() if is_of_game(key)} for own in marks]
    # One method on several sizes of a game is compared across them.
    if marks == of_game and len({(config["game"], config["protocol"]) for config in configs}) == 1:
        of_game = [{} for _ in runs]
    sections: dict[str, dict[str, list[Run]]] = {}
    for run, config, own, shared in zip(runs, configs, marks, of_game, strict=True):
        rest = {key: value for key, value in own.items() if key not in shared}
        variant = as_words({key: value for key, value in shared.items() if key.startswith("game.")})
        parts = (config["game"], "" if "agents" in rest else f"{config['agents']} agents", variant)
        section = sections.setdefault(", ".join(filter(None, parts)), {})
        section.setdefault(label(config, rest), []).append(run)
    return {
        title: dict(sorted(section.items(), key=lambda item: item[0].split()[0] != "none"))
        for title, section in sections.items()
    }
