"""Times runs as users start them, and prints tables in Markdown."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

import quidpro
from orchestrator.config import parse_assignments
from quidpro import Run

QUIDPRO = [sys.executable, "-m", "quidpro"]


@dataclass(frozen=True)
class Timing:
    """From the first step to the last update, by the orchestrator's clock."""

    epoch_ms: float
    seed_epoch_ms: float
    frames_a_second: float

    @classmethod
    def of(cls, run: Run) -> Timing:
        seconds, config = run.summary["train_seconds"], run.config
        epoch_ms = 1e3 * seconds / config["epochs"]
        return cls(epoch_ms, epoch_ms / config["seeds"], run.traffic["frames"].sum() / seconds)


def through_cli(words: str) -> Timing:
    with tempfile.TemporaryDirectory() as out:
        subprocess.run([*QUIDPRO, "run", *words.split(), "--out", out], check=True, capture_output=True)
        return Timing.of(Run(Path(out)))


def through_python(words: str) -> Timing:
    with tempfile.TemporaryDirectory() as out:
        return Timing.of(quidpro.run(parse_assignments(words.split()), out=out, quiet=True))


def command_seconds(*words: object) -> float:
    return _seconds([*QUIDPRO, *map(str, words)])


def python_seconds(program: str) -> float:
    return _seconds([sys.executable, "-c", program])


def _seconds(command: list[str]) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def start_up(words: str) -> tuple[float, float]:
    """Seconds from the command to its first step, and the peak of all its processes' PSS in MB (Linux)."""
    with tempfile.TemporaryDirectory() as out:
        began, quiet = time.time(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        command = psutil.Popen([*QUIDPRO, "run", *words.split(), "--out", out], **quiet)
        table, first_epoch_done, peak = Path(out, "metrics.csv"), 0.0, 0
        while command.poll() is None:
            if first_epoch_done:
                peak = max(peak, _pss(command))
            elif table.exists() and table.stat().st_size:
                first_epoch_done = time.time()
            time.sleep(0.5 if first_epoch_done else 0.01)
        summary = json.loads(Path(out, "summary.json").read_bytes())
        return first_epoch_done - began - summary["train_seconds"] / summary["epochs"], peak / 1e6


def _pss(process: psutil.Process) -> int:
    try:
        return sum(each.memory_full_info().pss for each in [process, *process.children(recursive=True)])
    except psutil.Error:
        return 0


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print("|", " | ".join(header), "|")
    print("|" + "---|" * len(header))
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)
    print()
