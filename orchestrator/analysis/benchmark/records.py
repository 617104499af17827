"""What a benchmark keeps beside its runs. A report needs nothing else, not even the protocols' code."""

from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from orchestrator.storage.files import parsing, write_atomically
from orchestrator.storage.locking import writing_to
from quidpro.arrays import Floats

# The protocols that all others are measured against.
NONE, TEAM = "none", "team"
LOSS = 0.2
# The parts of a row's work.
TRAINED, LOSSY, EXPLOIT = "trained", "lossy", "exploit"


class Record(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="strings")
    file: ClassVar[str]

    @classmethod
    def read(cls, folder: Path) -> Self:
        with parsing(path := folder / cls.file, "delete it, and repeat the benchmark"):
            return cls.model_validate_json(path.read_bytes())

    def write(self, folder: Path) -> None:
        with writing_to(folder):
            write_atomically(folder / self.file, self.model_dump_json(indent=2).encode() + b"\n")


class Conditions(Record):
    """What all protocols share on one game."""

    file = "conditions.json"

    game: str
    # Its place in a report.
    rank: int
    agents: int
    steps: int
    seeds: list[int]
    epochs: int
    episodes: int
    response_epochs: int
    judging_epochs: int
    # Any others that decide results.
    settings: dict[str, Any]


class Scores(Record):
    """One protocol on one game."""

    file = "scores.json"

    # With any settings of its own, as in `mate token=2`.
    protocol: str
    # Why it has no runs, after "cannot serve" or "left out".
    absence: tuple[str, str] | None = None
    # Each measure that is known so far, for each seed.
    measures: dict[str, list[float]] = {}
    exact: bool = False
    # The cause, for each part that failed.
    failures: dict[str, str] = {}
    warnings: list[str] = []

    def of(self, measure: str) -> Floats:
        """[seed], or one NaN while the measure is unknown."""
        return np.array(self.measures.get(measure, [np.nan]))
