"""A `quidpro` command under way: its processes, its progress, and the checks when it ends."""

import contextlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil

from .experiments import EPOCHS, SEEDS, Experiment

ROLE, FORK_SERVER, BROKER = "role", "fork server", "broker"
RUN_ORCHESTRATOR, SWEEP_ORCHESTRATOR = "run's orchestrator", "sweep's orchestrator"

_EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
_HANG_S, _ORPHAN_S = 300, 5
# Enough for a sweep to have two of its runs under way, on any machine.
_SWEEP_CORES = 4


class SoakFailed(Exception):
    pass


@dataclass(frozen=True)
class Victim:
    process: psutil.Process
    # The folders of the runs that depend on it.
    runs: list[Path]


class Command:
    """Starts an experiment in a working folder of its own, or goes on with what that folder holds."""

    def __init__(self, experiment: Experiment, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._experiment, self._folder = experiment, folder.resolve()
        self._out = self._folder / "out"
        self._output = self._folder / f"output-{len(list(folder.glob('output-*')))}.txt"
        self.kind = SWEEP_ORCHESTRATOR if experiment.runs > 1 else RUN_ORCHESTRATOR
        paths = [_EXAMPLES, *map(os.path.abspath, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
        with self._output.open("w") as output:
            self.process = psutil.Popen(
                [sys.executable, "-m", "quidpro", *self._arguments()],
                cwd=folder,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))},
                stdout=output,
                stderr=subprocess.STDOUT,
            )

    def _arguments(self) -> list[str]:
        words = [*self._experiment.words.split(), "--out", str(self._out)]
        if self.kind == SWEEP_ORCHESTRATOR:
            return ["sweep", *words, "--cores", str(_SWEEP_CORES)]
        return ["resume", str(self._out)] if self.runs() else ["run", *words]

    def runs(self) -> list[Path]:
        pattern = "*/config.yaml" if self.kind == SWEEP_ORCHESTRATOR else "config.yaml"
        return sorted(config.parent for config in self._out.glob(pattern))

    def recoveries(self) -> int:
        return self._output.read_text().count("(recovery ")

    def epochs(self) -> int:
        """Those that are finished, in all its runs together."""
        return sum(map(epochs_of, self.runs()))

    def is_checkpointing(self) -> bool:
        return any(any(run.glob("checkpoints/.*.part")) for run in self.runs())

    def victims(self, kind: str) -> list[Victim]:
        """The live processes of a kind, in the order of their logs."""
        found = {}
        with contextlib.suppress(psutil.NoSuchProcess):
            for process in self.process.children(recursive=kind == ROLE):
                with contextlib.suppress(psutil.Error, OSError):
                    if process.status() != psutil.STATUS_ZOMBIE:
                        output = Path(f"/proc/{process.pid}/fd/1").readlink()
                        if _kind_of(process, output) == kind:
                            runs = self.runs() if kind == FORK_SERVER else [output.parents[1]]
                            found[output] = Victim(process, runs)
        return [found[output] for output in sorted(found)]

    def wait_until(self, condition: Callable[[], object], poll_s: float = 0.03) -> bool:
        """False if the command ends, or plays its last epoch, first."""
        deadline = time.monotonic() + _HANG_S
        while not condition():
            if self.process.poll() is not None or self.epochs() == EPOCHS * self._experiment.runs:
                return False
            self._require(time.monotonic() < deadline, "hangs")
            time.sleep(poll_s)
        return True

    def finish(self) -> list[bytes]:
        """Waits for its end. Returns each run's metrics.csv and traffic.csv."""
        with contextlib.suppress(psutil.TimeoutExpired):
            self.process.wait(_HANG_S)
        self._require(self.process.poll() is not None, "hangs")
        self._require(self.process.returncode == 0, "failed")
        self._await_descendants()
        for path in (*self._folder.glob("output-*"), *self._out.rglob("*.log")):
            self._require("Traceback" not in path.read_text(), f"left a traceback in {path}")
        self._require(not any(self._out.rglob("*.part")), "left a half-written file")
        statuses = [json.loads((run / "summary.json").read_bytes())["status"] for run in self.runs()]
        self._require(statuses == ["done"] * self._experiment.runs, f"left its runs {statuses}")
        return [(run / name).read_bytes() for run in self.runs() for name in ("metrics.csv", "traffic.csv")]

    def kill(self) -> float:
        """Returns the seconds until its last descendant had gone."""
        with contextlib.suppress(psutil.NoSuchProcess):
            self.process.kill()
        self.process.wait()
        return self._await_descendants()

    def _await_descendants(self) -> float:
        # An orphan has another parent, but it still has this command's working folder.
        began, folder = time.monotonic(), str(self._folder)
        while left := [one for one in psutil.process_iter(["cwd"]) if one.info["cwd"] == folder]:
            self._require(time.monotonic() - began < _ORPHAN_S, f"left orphans: {left}")
            time.sleep(0.03)
        return time.monotonic() - began

    def _require(self, condition: bool, complaint: str) -> None:
        if not condition:
            ending = self._output.read_text()[-2000:]
            raise SoakFailed(f"{self._folder} {complaint}. Its output ends:\n{ending}")


def epochs_of(run: Path) -> int:
    with contextlib.suppress(FileNotFoundError):
        return max(0, (run / "metrics.csv").read_bytes().count(b"\n") - 1) // SEEDS
    return 0


def _kind_of(process: psutil.Process, output: Path) -> str | None:
    if output.suffix == ".log":
        return BROKER if output.stem == "broker" else ROLE
    return FORK_SERVER if any(word.endswith(".fork_server") for word in process.cmdline()) else None
