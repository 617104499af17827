"""A trained run at its latest checkpoint. Nothing here writes to its folder."""

import functools
import hashlib
import sys
from pathlib import Path

import safetensors.numpy

from orchestrator.config import Flat
from orchestrator.storage.checkpoints import Checkpoints
from orchestrator.storage.results import Run, stored_plan, warn_of_damage
from quidpro.arrays import State
from quidpro.errors import BadInput
from quidpro.settings.hosting import HostingSettings

# These belong to the training run, and could clash with it (over a port, say) if it is still going.
_NOT_INHERITED = (*HostingSettings.model_fields, "trace", "tensorboard")


class TrainedRun:
    def __init__(self, path: Path) -> None:
        self.run = Run(path)
        self.config, self.plan = stored_plan(self.run)
        if self.plan.run.trained_for:
            raise BadInput(f"{path} is an evaluation; give the trained run that its eval.json names")
        checkpoint = Checkpoints(path / "checkpoints").latest(lambda text: print(text, file=sys.stderr))
        self.epoch, self._state = checkpoint.totals.epoch, checkpoint.state
        if not self.epoch:
            raise BadInput(f"{path} has no checkpoint to play from")
        for key in ("agents", "seed", "seeds"):
            if (trained := checkpoint.experiment[key]) != (stated := getattr(self.plan.run, key)):
                raise BadInput(f"{path} was trained with {key}={trained}, but its config.yaml has {stated}")
        warn_of_damage(self.run)
        self.seeds = self.plan.run.all_seeds

    @property
    def origin(self) -> dict[str, object]:
        return {"run": str(self.run.path.resolve()), "epoch": self.epoch}

    @functools.cached_property
    def checksum(self) -> str:
        """Of every role's state."""
        return hashlib.sha256(safetensors.numpy.save(self._state)).hexdigest()

    def stage(self, role: str) -> int:
        """For how many epochs a role has trained, in this run and any before it."""
        return self.plan.stage(self.epoch, role)

    def inherited(self) -> Flat:
        """The settings for another run that goes on where this one stands."""
        flat = {key: value for key, value in self.config.items() if key.split(".")[0] not in _NOT_INHERITED}
        # That run counts epochs from 1 again. A partition or outage that was in force when training
        # ended lasts throughout, and any other is dropped.
        network = self.plan.run.network
        for name, cut in (("partition", network.partition), ("outage", network.outage)):
            agents = (cut.agents or "all") if cut.is_active(self.epoch) else None
            flat |= {f"network.{name}.agents": agents, f"network.{name}.epochs": None}
        return flat

    def state(self, prefix: str | tuple[str, ...], seeds: list[int]) -> State:
        """The arrays whose names begin with the prefix, with a row for each of the seeds."""
        if unknown := [seed for seed in seeds if seed not in self.seeds]:
            raise BadInput(
                f"{self.run.path} has no seed {unknown[0]}, only {self.seeds[0]} to {self.seeds[-1]}"
            )
        rows = [self.seeds.index(seed) for seed in seeds]
        return {name: array[rows] for name, array in self._state.items() if name.startswith(prefix)}
