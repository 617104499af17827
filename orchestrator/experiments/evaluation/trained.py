"""A trained run at its latest checkpoint. Nothing here writes to its folder."""

import sys
from pathlib import Path

from orchestrator.config import resolve
from orchestrator.config.migration import migrate
from orchestrator.storage.checkpoints import Checkpoints
from orchestrator.storage.results import Run, warn_of_damage
from quidpro.arrays import State
from quidpro.errors import BadInput


class TrainedRun:
    def __init__(self, path: Path) -> None:
        self.run = Run(path)
        self.config = migrate(self.run.config)
        self.plan = resolve(self.config)
        if self.plan.run.trained_for:
            raise BadInput(f"{path} is an evaluation; give the trained run that its eval.json names")
        checkpoint = Checkpoints(path / "checkpoints").latest(lambda text: print(text, file=sys.stderr))
        self.epoch, self._state = checkpoint.totals.epoch, checkpoint.state
        if not self.epoch:
            raise BadInput(f"{path} has no checkpoint to play from")
        warn_of_damage(self.run)
        self.seeds = self.plan.run.all_seeds

    def state(self, prefix: str, seeds: list[int]) -> State:
        """The arrays whose names begin with the prefix, with a row for each of the seeds."""
        if unknown := [seed for seed in seeds if seed not in self.seeds]:
            raise BadInput(
                f"{self.run.path} has no seed {unknown[0]}, only {self.seeds[0]} to {self.seeds[-1]}"
            )
        rows = [self.seeds.index(seed) for seed in seeds]
        return {name: array[rows] for name, array in self._state.items() if name.startswith(prefix)}
