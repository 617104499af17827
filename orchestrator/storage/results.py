"""Reads run folders."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent_node.protocols import PROTOCOLS, Protocol, find_protocol
from env_server.games import GAMES, Game, find_game
from orchestrator.config.migration import migrate
from orchestrator.config.resolve import resolve
from orchestrator.config.sources import Flat, Folder, read_file
from orchestrator.storage.display import Display, display_of
from orchestrator.storage.files import natural_order, parse_json, parsing
from orchestrator.storage.metrics_reader import parse_csv, read_metrics
from orchestrator.storage.paths import as_path, literal
from orchestrator.storage.schemas import LINK_COLUMNS, Config, EvaluationOrigins, Origins, checked
from orchestrator.storage.summary import is_done, read_summary
from quidpro.errors import BadInput
from quidpro.exchange.meter import COUNT_NAMES
from quidpro.lazy import LazyModule
from quidpro.plan import Plan

# Imported where it is used, since `resume` and `sweep` would otherwise wait for it before they start.
if TYPE_CHECKING:
    import pandas as pd
else:
    pd = LazyModule("pandas")

# Every run's config.yaml has these.
_SIGNATURE = ("game", "protocol", "agents", "seed", "seeds")


@dataclass(frozen=True)
class Run:
    """A run folder. Every property reads its file anew, so it can follow a run that is under way."""

    path: Path

    def __post_init__(self) -> None:
        if not (self.path / "config.yaml").is_file():
            raise BadInput(f"{self.path} is not a run folder: it has no config.yaml")
        # Refuses a folder of another format.
        _ = self.summary

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def config(self) -> Flat:
        """Every setting, by its dotted key."""
        with parsing(path := self.path / "config.yaml"):
            config = read_file(path)
            return migrate(config | checked(config, Config), import_plugins=False)

    @property
    def summary(self) -> dict[str, Any]:
        """summary.json, or nothing in the moment before a run has written it."""
        return read_summary(self.path)

    @property
    def done(self) -> bool:
        """Whether the run has played all of its epochs."""
        return is_done(self.summary)

    @property
    def display(self) -> Display:
        """What its game and protocol ask to have shown. 0.1.0 stored none, but built-in ones can be asked."""
        if stored := self.summary.get("display"):
            return Display(*(stored[name] for name in Display._fields))
        config = self.config
        game, protocol = config["game"], config["protocol"]
        return display_of(
            find_game(game) if game in GAMES else Game,
            find_protocol(protocol) if protocol in PROTOCOLS else Protocol,
        )

    @property
    def origins(self) -> dict[str, tuple[str, str]]:
        """The folders that trained agents came from, each borrowed one's with `@` and its seeds."""
        evaluated = (self.path / "eval.json").exists()
        if not (path := self.path / ("eval.json" if evaluated else "origins.json")).exists():
            return {}
        with parsing(path):
            trained = checked(parse_json(path.read_bytes()), EvaluationOrigins if evaluated else Origins)
        return ({"eval": (trained["run"], "")} if evaluated else {}) | {
            f"borrow.{agent}": (source["run"], "@" + ",".join(map(str, source["seeds"])))
            for agent, source in trained["borrowed"].items()
        }

    @property
    def metrics(self) -> pd.DataFrame:
        """A row for each whole epoch and seed, checked against the summary."""
        config = self.config
        seeds = range(config["seed"], config["seed"] + config["seeds"])
        return read_metrics(self.path / "metrics.csv", seeds, self.summary)

    @property
    def warnings(self) -> list[str]:
        """What the run found wrong with itself, such as a protocol that never acted."""
        return list(self.summary.get("warnings", ()))

    @property
    def traffic(self) -> pd.DataFrame:
        """A row for each sender, receiver and kind, as of the last checkpoint. NaN where none counted."""
        if not (path := self.path / "traffic.csv").exists():
            return pd.DataFrame(columns=[*LINK_COLUMNS, *COUNT_NAMES])
        with parsing(path):
            return _parse_traffic(path.read_bytes())


class Snapshot(Run):
    """A run whose settings, summary and traffic are read once, so that all that is said of it agrees.

    Its metrics are read after those, so they are whole if the summary says that the run is done.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.traffic, self.config

    @cached_property
    def config(self) -> Flat:
        return super().config

    @cached_property
    def summary(self) -> dict[str, Any]:
        return super().summary

    @cached_property
    def traffic(self) -> pd.DataFrame:
        return super().traffic


def _parse_traffic(content: bytes) -> pd.DataFrame:
    table = parse_csv(content, dtype=str)
    if missing := [name for name in LINK_COLUMNS if name not in table]:
        raise ValueError(f"the column {missing[0]} is missing")
    for name in table.columns.drop(list(LINK_COLUMNS)):
        counts = pd.to_numeric(table[name], errors="coerce")
        if not len(others := table[name][~(counts.abs() < 2**63)].dropna()):
            table[name] = counts
        elif name in COUNT_NAMES:
            raise ValueError(f"the column {name} holds {others.iloc[0]!r:.40}, which is not a count")
    return table.reindex(columns=list(dict.fromkeys([*table, *COUNT_NAMES])))


def stored_plan(run: Run) -> tuple[Flat, Plan]:
    """A run's settings and its plan. Unlike `Run.config`, this imports the run's plugins."""
    config = run.config
    try:
        return (config := migrate(config)), resolve(config)
    except BadInput as error:
        raise BadInput(f"{run.path / 'config.yaml'}: {error}") from error.__cause__


def warn(*warnings: str) -> None:
    """Prints on standard error, however quiet the command is."""
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)


def warn_of_damage(run: Run) -> None:
    """For a command that needs only the checkpoints, and so has no reason to refuse the run."""
    try:
        _ = run.metrics
    except BadInput as error:
        warn(str(error))


def is_run(path: Path) -> bool:
    written = ("metrics.csv", "summary.json", "checkpoints")
    if not ((path / "config.yaml").is_file() and any((path / name).exists() for name in written)):
        return False
    # Other programs write such files too. A run with damaged settings is still known by its totals.
    keys = re.findall(r"(?m)^\w+", (path / "config.yaml").read_text("utf-8-sig", "replace"))
    return set(keys).issuperset(_SIGNATURE) or (path / ".reached.json").exists()


def find_runs(paths: Sequence[Folder]) -> list[Run]:
    """The runs that these folders are or hold, at any depth, each once."""
    found: dict[Path, Run] = {}
    for path in map(as_path, paths):
        if not path.is_dir():
            raise BadInput(f"{path} is not a folder")
        if not (folders := list(_run_folders(path, set()))):
            raise BadInput(f"{path} holds no run: none of its folders has a config.yaml and a metrics.csv")
        for folder in folders:
            found.setdefault(folder.resolve(), Run(folder))
    return list(found.values())


def _run_folders(path: Path, seen: set[Path]) -> Iterator[Path]:
    if path.resolve() in seen or not os.access(path, os.R_OK | os.X_OK):
        return
    seen.add(path.resolve())
    if is_run(path):
        yield path
        return
    for child in sorted(path.iterdir(), key=lambda child: natural_order(child.name)):
        if child.is_dir() and not child.name.startswith("."):
            yield from _run_folders(literal(child), seen)
