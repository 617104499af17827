"""Writes a run folder."""

import dataclasses
import importlib.metadata
import json
import platform
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from agent_node.protocols import find_protocol
from env_server.games import find_game
from orchestrator.config import resolve
from orchestrator.config.experiment import experiment_of, refuse_other_experiment
from orchestrator.config.migration import migrate
from orchestrator.config.sources import flat_settings, to_yaml
from orchestrator.storage.checkpoints import Checkpoint, Checkpoints
from orchestrator.storage.display import display_of
from orchestrator.storage.epoch import Epoch
from orchestrator.storage.files import (
    FORMAT,
    as_text,
    draft_of,
    natural_order,
    parse_json,
    to_csv,
    write_atomically,
)
from orchestrator.storage.locking import OWN_FILES
from orchestrator.storage.metrics_file import MetricsFile
from orchestrator.storage.schemas import LINK_COLUMNS
from orchestrator.storage.summary import SOCKET_KEYS, is_done, read_summary
from orchestrator.storage.totals import Totals
from quidpro.arrays import State
from quidpro.errors import BadInput, RunFailed
from quidpro.exchange.meter import COUNT_NAMES, Traffic
from quidpro.settings import RunSettings

_PACKAGES = ("quidpro", "torch", "numpy", "numba", "grpcio", "protobuf")
_ARITHMETIC = ("torch", "numpy", "numba")
# The totals behind summary.json. They may be ahead of the checkpoint, and a resume counts the rest as lost.
_REACHED = ".reached.json"

# Puts trained agents into a new run folder.
Initialiser = Callable[["RunFolder"], None]


class RunFolder:
    def __init__(self, path: Path, run: RunSettings) -> None:
        self.path, self._run = path, run
        self.logs = path / "logs"
        self._display = display_of(find_game(run.game.name), find_protocol(run.protocol.name))
        self.metrics = MetricsFile(path / "metrics.csv", run.all_seeds, self._display.headlines)
        self.checkpoints = Checkpoints(path / "checkpoints")
        self._experiment = experiment_of(run)
        self._versions = {"python": platform.python_version()} | {
            name: importlib.metadata.version(name) for name in _PACKAGES
        }

    def create(self, typed: Collection[str] = ()) -> None:
        """Makes what the folder lacks, and clears what a crash left half written."""
        # First of all, since a folder with settings can be resumed.
        if not (self.path / "config.yaml").exists():
            # `rm -r DIR/*` leaves this one behind.
            (self.path / _REACHED).unlink(missing_ok=True)
            self.write_settings()
            given = {key: value for key, value in flat_settings(self._run).items() if key in typed}
            write_atomically(self.path / "typed.yaml", to_yaml(given))
        for name in ("logs", "checkpoints"):
            (self.path / name).mkdir(exist_ok=True)
        for name in OWN_FILES:
            draft_of(self.path / name).unlink(missing_ok=True)

    def start_from(self, state: State, name: str, origins: dict[str, Any]) -> None:
        """Gives a new folder trained agents as its first checkpoint, and notes their origins in a file."""
        write_atomically(self.path / name, json.dumps(origins, indent=2).encode() + b"\n")
        (self.path / "metrics.csv").touch()
        self.save(Checkpoint(state=state))

    def write_settings(self) -> None:
        write_atomically(self.path / "config.yaml", to_yaml(self._run.model_dump(mode="json")))

    def reopen(self, notify: Callable[[str], None]) -> Checkpoint:
        """The checkpoint from which a command begins. Changes nothing if the run cannot go on from there."""
        summary, checkpoint = read_summary(self.path), self.checkpoints.latest(notify)
        if is_done(summary) and not self.checkpoints.newest_first():
            raise BadInput(
                f"{self.path} has lost its checkpoints, so it cannot go on. "
                "Run its config.yaml into a new folder."
            )
        if (epoch := checkpoint.totals.epoch) > self._run.epochs:
            raise BadInput(f"epochs={self._run.epochs}: the run has already finished {epoch}")
        if checkpoint.experiment and checkpoint.experiment != self._experiment:
            stored = resolve(migrate(checkpoint.experiment))
            refuse_other_experiment(experiment_of(stored.run), self._experiment)
        checkpoint = self._go_back(checkpoint, self._reached())
        if not epoch and summary.get("epochs") != 0 and (kept := self.metrics.set_aside()):
            notify(
                f"No checkpoint is left to go on from, so the run starts again. Its rows are kept in {kept}"
            )
        for name, version in summary.get("versions", {}).items():
            if name in _ARITHMETIC and version != self._versions[name] and 0 < epoch < self._run.epochs:
                notify(
                    f"The run was made with {name} {version}, and goes on with {self._versions[name]}. "
                    "Its results may differ from those of a run that never stopped."
                )
        self.metrics.reopen(epoch, summary, notify)
        return checkpoint

    def rewind(self, reached: Totals, notify: Callable[[str], None]) -> Checkpoint:
        """The checkpoint from which a recovery begins."""
        checkpoint = self._go_back(self.checkpoints.latest(notify), reached)
        self.metrics.rewind(checkpoint.totals.epoch)
        return checkpoint

    def save(self, checkpoint: Checkpoint) -> None:
        # First the rows, so that no checkpoint is ever ahead of metrics.csv.
        self.metrics.sync()
        self.checkpoints.save(dataclasses.replace(checkpoint, experiment=self._experiment))

    def record(self, epoch: Epoch) -> None:
        self.metrics.append(epoch.number, epoch.figures)
        if epoch.trace:
            path = self.path / "trace" / f"epoch-{epoch.number}.jsonl"
            path.parent.mkdir(exist_ok=True)
            write_atomically(path, "".join(f"{line}\n" for line in epoch.trace).encode())

    def summarise(self, totals: Totals, **facts: Any) -> None:
        """Writes traffic.csv and summary.json."""
        write_atomically(self.path / _REACHED, json.dumps(totals.to_json()).encode())
        # Nothing is serialised in memory, and a count of only some epochs' bytes would mislead.
        has_bytes = "memory" not in (totals.transports or {self._run.transport})
        self._write_traffic("traffic.csv", totals.traffic, has_bytes)
        if totals.lost_traffic:
            self._write_traffic("traffic_lost.csv", totals.lost_traffic, has_bytes)
        else:
            (self.path / "traffic_lost.csv").unlink(missing_ok=True)
        summary = {
            "format": FORMAT,
            **facts,
            "epochs": totals.epoch,
            "train_seconds": totals.train_seconds,
            "checkpoint_seconds": totals.checkpoint_seconds,
            "transports": sorted(totals.transports),
            "measured_with": totals.measured_with,
            "recoveries": totals.recoveries,
            "edits": totals.edits,
            "final": self.metrics.final_figures(),
            "display": self._display._asdict(),
            "socket_bytes": [dict(zip(SOCKET_KEYS, row, strict=True)) for row in totals.sockets()],
            "wait_seconds": totals.wait_seconds,
            "round_seconds": {
                kind: {"median": totals.round_seconds(0.5, kind), "p99": totals.round_seconds(0.99, kind)}
                for kind in totals.rounds
            },
            "versions": self._versions,
        }
        write_atomically(self.path / "summary.json", json.dumps(summary, indent=2).encode() + b"\n")

    def _go_back(self, checkpoint: Checkpoint, reached: Totals) -> Checkpoint:
        if (self._run.trained_for or self._run.prior_epochs) and not checkpoint.experiment:
            raise RunFailed(f"{self.path} has lost its trained agents; start it again in a new folder")
        if reached.epoch >= checkpoint.totals.epoch:
            checkpoint.totals.record_lost(reached)
        return checkpoint

    def _reached(self) -> Totals:
        try:
            return Totals.from_json(parse_json((self.path / _REACHED).read_bytes()))
        except FileNotFoundError, ValueError:
            return Totals()

    def _write_traffic(self, name: str, traffic: Traffic, has_bytes: bool) -> None:
        unmeasured = {} if has_bytes else {"bytes": ""}
        links = sorted(traffic, key=lambda link: [natural_order(piece) for piece in link])
        rows = [[*map(as_text, link), *(traffic[link].fields() | unmeasured).values()] for link in links]
        write_atomically(self.path / name, to_csv([[*LINK_COLUMNS, *COUNT_NAMES], *rows]))
