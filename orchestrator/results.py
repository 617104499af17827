"""Reads run folders."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from orchestrator.config.sources import Flat, read_file
from orchestrator.folder.files import FORMAT
from quidpro.errors import BadInput


@dataclass(frozen=True)
class Run:
    """A run folder. Every property reads its file anew, so it can follow a run that is under way."""

    path: Path

    def __post_init__(self) -> None:
        if not (self.path / "config.yaml").is_file():
            raise BadInput(f"{self.path} is not a run folder: it has no config.yaml")
        if (found := self.summary.get("format", FORMAT)) != FORMAT:
            raise BadInput(
                f"{self.path} is a run folder of format {found}, and this release reads format {FORMAT}; "
                "upgrade quidpro"
            )

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def config(self) -> Flat:
        """Every setting, by its dotted key."""
        return read_file(self.path / "config.yaml")

    @property
    def summary(self) -> dict[str, Any]:
        """summary.json, or nothing in the moment before a run has written it."""
        path = self.path / "summary.json"
        try:
            return dict(json.loads(path.read_bytes())) if path.exists() else {}
        except ValueError as error:
            raise BadInput(
                f"{path} is damaged ({error}); delete it, and `quidpro resume` writes it anew"
            ) from None

    @property
    def metrics(self) -> pd.DataFrame:
        """A row for each epoch and seed."""
        return pd.read_csv(self.path / "metrics.csv")

    @property
    def traffic(self) -> pd.DataFrame:
        """A row for each sender, receiver and kind."""
        names = dict.fromkeys(("sender", "receiver", "kind"), str)
        return pd.read_csv(self.path / "traffic.csv", dtype=names, keep_default_na=False, na_values=[""])


def load(path: str | os.PathLike[str]) -> pd.DataFrame:
    """A run's metrics, with a row for each epoch and seed."""
    return Run(Path(path)).metrics
