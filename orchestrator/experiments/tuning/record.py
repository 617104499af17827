"""A search's folder: what was asked for, and every trial so far."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from orchestrator.analysis.labels import differing_keys
from orchestrator.config.migration import migrate
from orchestrator.config.sources import Flat, as_typed
from orchestrator.experiments.tuning.space import Draw
from orchestrator.storage.files import FORMAT, as_text, parsing, to_csv, write_atomically
from quidpro.errors import BadInput, RunFailed

RECORD, TRIALS, BEST, RESULT = "search.json", "trials.csv", "best.yaml", "result.csv"


@dataclass
class Trial:
    # From 1.
    number: int
    draw: Draw
    chosen: Flat
    status: Literal["unfinished", "done", "pruned", "failed"] = "unfinished"
    # At the end, or where it was pruned.
    score: float | None = None
    epochs: int = 0
    # Its score at each of the checks for pruning that it reached.
    checks: list[float] = field(default_factory=list)
    # The cause of a failure, or the run's warnings.
    note: str = ""


class SearchRecord:
    def __init__(self, path: Path, settings: Flat, search: dict[str, str]) -> None:
        """Reads the folder's trials. Refuses one that holds other `settings` or another `search`."""
        self.path, self._asked = path, {"settings": settings, "search": search}
        self.trials: list[Trial] = []
        if not (file := path / RECORD).exists():
            if taken := [
                name for name in (TRIALS, BEST, RESULT, "trials", "fresh") if (path / name).exists()
            ]:
                raise BadInput(f"--out: {path} holds {taken[0]} but no {RECORD}. Choose another folder.")
            return
        with parsing(file, "choose another --out"):
            stored = json.loads(file.read_bytes())
            old_settings, old_search = migrate(stored["settings"]), dict(stored["search"])
            self.trials = [Trial(**trial) for trial in stored["trials"]]
        self._refuse_other(old_search, search)
        self._refuse_other(old_settings, settings)

    def folder(self, trial: Trial) -> Path:
        return self.path / "trials" / str(trial.number)

    def having(self, status: str) -> list[Trial]:
        return [trial for trial in self.trials if trial.status == status]

    def save(self) -> None:
        content = {"format": FORMAT, **self._asked, "trials": list(map(dataclasses.asdict, self.trials))}
        self.write(RECORD, json.dumps(content).encode() + b"\n")
        keys = list(dict.fromkeys(key for trial in self.trials for key in trial.chosen))
        rows = [
            [
                *(trial.number, trial.status, trial.score, trial.epochs),
                *(_cell(trial.chosen[key]) if key in trial.chosen else "" for key in keys),
                as_text(trial.note.partition("\n")[0]),
            ]
            for trial in self.trials
        ]
        header = ["trial", "status", "score", "epochs", *map(as_text, keys), "note"]
        self.write(TRIALS, to_csv([header, *rows]))

    def write(self, name: str, content: bytes) -> None:
        try:
            write_atomically(self.path / name, content)
        except OSError as error:
            raise RunFailed(
                f"cannot write {self.path / name}: {error.strerror}. The same command continues the search."
            ) from error

    def _refuse_other(self, old: Flat, new: Flat) -> None:
        for key in differing_keys([old, new]):
            raise BadInput(
                f"--out: {self.path} holds a search with {key}={as_typed(old.get(key))}, and this one "
                f"has {key}={as_typed(new.get(key))}. Choose another folder."
            )


def _cell(value: Any) -> str:
    return as_text(value) if isinstance(value, str) else as_typed(value)
