"""Kills and freezes a run's processes at random, and checks that its results do not change.

    python benchmarks/soak.py --faults 100

The seed decides each fault's victim, signal and epoch. Where exactly it lands is up to the scheduler.
"""

import argparse
import contextlib
import itertools
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import psutil

EPOCHS = 70
SMALL = f"episodes=2 seeds=2 epochs={EPOCHS}"
EXPERIMENTS = (
    f"{SMALL} protocol=si-mate game=coin agents=3 game.steps=4",
    f"{SMALL} protocol=dcl game=pd",
    f"{SMALL} protocol=mediate game=ipd game.steps=6 network.window=episode network.loss=0.1",
    f"{SMALL} protocol=mediator game=pd",
    f"{SMALL} protocol=mate game=coin game.steps=4 transport=memory",
    f"{SMALL} protocol=dcl game=pd protocol.decentralized=true",
)
ORCHESTRATOR = "orchestrator"
# "Restart" is as soon after the fault before, or after the command's start, as the victim exists.
MOMENTS = {"play": 5, "checkpoint": 3, "restart": 2}
STUCK_S = 600


@dataclass(frozen=True)
class Fault:
    epoch: int
    moment: str
    signal: signal.Signals
    # None is the orchestrator. Otherwise it is a place among the workers, from 0 to 1.
    victim: float | None


class Tally:
    def __init__(self) -> None:
        self.faults: Counter[tuple[str, str, str]] = Counter()
        self.longest_unnoticed_s = self.longest_orphan_s = 0.0


class Command:
    """`quidpro run`, or `quidpro resume` if the folder has a run."""

    def __init__(self, words: str, folder: Path) -> None:
        self.folder, self._output = folder, folder.with_suffix(".txt")
        begun = (folder / "config.yaml").exists()
        arguments = ["resume", folder] if begun else ["run", *words.split(), "--out", folder]
        with self._output.open("w") as output:
            self.process = psutil.Popen(
                [sys.executable, "-m", "quidpro", *arguments], stdout=output, stderr=subprocess.STDOUT
            )

    @property
    def output(self) -> str:
        return self._output.read_text()

    def epoch(self) -> int:
        with contextlib.suppress(FileNotFoundError, IndexError, ValueError):
            return int((self.folder / "metrics.csv").read_text().splitlines()[-1].split(",")[1])
        return 0

    def is_checkpointing(self) -> bool:
        return any(self.folder.glob("checkpoints/.*.part"))

    def workers(self) -> list[psutil.Process]:
        """Those that run, in the order of their roles. Each has its role's log as its output."""
        by_log = {}
        for process in self.process.children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if process.status() != psutil.STATUS_STOPPED:
                    by_log |= {file.path: process for file in process.open_files() if file.fd == 1}
        return [by_log[log] for log in sorted(by_log) if log.endswith(".log")]

    def wait_until(self, condition, poll_s: float = 0.01) -> bool:
        """False if the run has played its last epoch first."""
        deadline = time.monotonic() + STUCK_S
        while not condition():
            if self.process.poll() is not None or self.epoch() == EPOCHS:
                return False
            require(time.monotonic() < deadline, f"{self.folder} hangs:\n{self.output}")
            time.sleep(poll_s)
        return True

    def finish(self) -> list[bytes]:
        require(self.process.wait(STUCK_S) == 0, f"{self.folder} failed:\n{self.output}")
        require("Traceback" not in self.output, f"{self.folder} printed a traceback:\n{self.output}")
        require(json.loads((self.folder / "summary.json").read_bytes())["status"] == "done", "not done")
        require(not any(self.folder.rglob("*.part")), f"{self.folder} holds a half-written file")
        return [(self.folder / name).read_bytes() for name in ("metrics.csv", "traffic.csv")]

    def kill(self) -> float:
        """Returns the seconds until its last child had gone."""
        children, began = self.process.children(recursive=True), time.monotonic()
        self.process.kill()
        self.process.wait()
        while any(map(is_alive, children)):
            require(time.monotonic() - began < 5, f"children outlived the orchestrator: {children}")
            time.sleep(0.01)
        return time.monotonic() - began


def is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def require(condition: bool, complaint: str) -> None:
    if not condition:
        raise SystemExit(complaint)


def draw_faults(dice: random.Random, count: int) -> list[Fault]:
    return [
        Fault(
            epoch,
            moment=dice.choices(list(MOMENTS), list(MOMENTS.values()))[0],
            signal=dice.choice([signal.SIGKILL, signal.SIGSTOP]),
            victim=None if dice.random() < 0.2 else dice.random(),
        )
        for epoch in sorted(dice.sample(range(1, EPOCHS - 15), count))
    ]


def await_moment(command: Command, fault: Fault) -> bool:
    if fault.moment == "restart":
        time.sleep(fault.epoch / 1000)
        return command.wait_until(command.process.children if fault.victim is None else command.workers)
    # An earlier command's rows may still be in the file, so this one must have begun to play.
    if not command.wait_until(lambda: "steps/s" in command.output and command.epoch() >= fault.epoch):
        return False
    return fault.moment == "play" or command.wait_until(command.is_checkpointing, poll_s=0.0005)


def strike_worker(command: Command, fault: Fault, tally: Tally) -> bool:
    if not (workers := command.workers()):
        return False
    victim, recoveries = workers[int(fault.victim * len(workers))], command.output.count("(recovery ")
    try:
        victim.send_signal(fault.signal)
    except psutil.NoSuchProcess:
        return False
    began = time.monotonic()
    if command.wait_until(lambda: command.output.count("(recovery ") > recoveries):
        tally.longest_unnoticed_s = max(tally.longest_unnoticed_s, time.monotonic() - began)
    return True


def run_with_faults(words: str, folder: Path, faults: list[Fault], tally: Tally) -> list[bytes]:
    """Returns metrics.csv and traffic.csv."""
    words += " recoveries=1000"
    command = Command(words, folder)
    try:
        for fault in faults:
            if not await_moment(command, fault):
                break
            if fault.victim is None:
                if fault.signal == signal.SIGSTOP:
                    command.process.suspend()
                    time.sleep(1)
                tally.longest_orphan_s = max(tally.longest_orphan_s, command.kill())
                command = Command(words, folder)
            elif not strike_worker(command, fault, tally):
                continue
            tally.faults[
                ORCHESTRATOR if fault.victim is None else "role", fault.signal.name, fault.moment
            ] += 1
        return command.finish()
    finally:
        if command.process.poll() is None:
            command.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--faults", type=int, default=100, help="go on until this many have been made")
    parser.add_argument("--per-run", type=int, default=9, help="faults in one run")
    parser.add_argument("--timeout-s", type=float, default=3, help="what each freeze costs")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    root, tally, undisturbed = Path(tempfile.mkdtemp(prefix="soak-")), Tally(), {}
    print(f"Runs are in {root}")
    for number, words in enumerate(itertools.cycle(EXPERIMENTS)):
        if tally.faults.total() >= arguments.faults:
            break
        if words not in undisturbed:
            undisturbed[words] = Command(words, root / f"undisturbed-{number}").finish()
        dice = random.Random(f"{arguments.seed}/{number}")
        faults = draw_faults(dice, arguments.per_run)
        pace = f"timeout_s={arguments.timeout_s} checkpoint_s={dice.choice([0, 0, 0.05])}"
        results = run_with_faults(f"{words} {pace}", root / f"run-{number}", faults, tally)
        require(results == undisturbed[words], f"run-{number} differs from its undisturbed twin")
        print(f"run-{number} is identical; {tally.faults.total()} faults so far: {words}", flush=True)
    for kind, count in sorted(tally.faults.items()):
        print(f"{count:4}", *kind)
    limit = f"timeout_s={arguments.timeout_s:g}"
    print(f"Longest from a fault to its recovery: {tally.longest_unnoticed_s:.1f} s, with {limit}")
    print(f"Longest life of a child after its orchestrator: {tally.longest_orphan_s:.1f} s")


if __name__ == "__main__":
    main()
