"""The settings that make a run the experiment that it is, and that a resume must therefore keep."""

from orchestrator.config.sources import Flat, flatten
from quidpro.errors import BadInput
from quidpro.settings import RunSettings
from quidpro.settings.run import ExperimentSettings


def experiment_of(run: RunSettings) -> Flat:
    return flatten(run.model_dump(mode="json", include=set(ExperimentSettings.model_fields) - {"epochs"}))


def refuse_other_experiment(old: Flat, new: Flat) -> None:
    for key in sorted(old.keys() | new.keys()):
        if old.get(key) != new.get(key):
            raise BadInput(
                f"{key}: the run has {old.get(key)}, and {new.get(key)} would make it another experiment"
            )
