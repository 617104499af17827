"""Draws faults, deals them to a command, and keeps those that are seen to land."""

import contextlib
import random
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from signal import SIGKILL, SIGSTOP, Signals
from typing import NamedTuple

import psutil

from .command import (
    BROKER,
    FORK_SERVER,
    ROLE,
    RUN_ORCHESTRATOR,
    SWEEP_ORCHESTRATOR,
    Command,
    Victim,
    epochs_of,
)
from .experiments import EPOCHS, Experiment

PLAY, CHECKPOINT, RESTART = "play", "checkpoint", "restart"
# A restart is as soon after the fault before, or after the command's start, as the victim exists.
MOMENTS = {PLAY: 5, CHECKPOINT: 3, RESTART: 3}
# A new orchestrator or fork server takes seconds of imports, so those are drawn seldom.
VICTIMS = {ROLE: 88, FORK_SERVER: 7, BROKER: 30, RUN_ORCHESTRATOR: 7, SWEEP_ORCHESTRATOR: 30}


@dataclass(frozen=True)
class Fault:
    victim: str
    signal: Signals
    moment: str
    # The victim's place among the processes of its kind, from 0 to 1.
    place: float = 0
    # How long after the moment has come, so that the fault falls anywhere in an epoch or a start.
    delay_s: float = 0


class Landed(NamedTuple):
    victim: str
    signal: str
    moment: str
    # Until the run had dealt with it or, if the victim is an orchestrator, until its descendants had gone.
    seconds: float


def draw_faults(dice: random.Random, experiment: Experiment) -> Iterator[Fault]:
    victims = [ROLE, FORK_SERVER, SWEEP_ORCHESTRATOR if experiment.runs > 1 else RUN_ORCHESTRATOR]
    if "transport=mqtt" in experiment.words:
        victims.append(BROKER)
    while True:
        yield Fault(
            victim=dice.choices(victims, [VICTIMS[victim] for victim in victims])[0],
            signal=dice.choice([SIGKILL, SIGSTOP]),
            moment=dice.choices(list(MOMENTS), list(MOMENTS.values()))[0],
            place=dice.random(),
            delay_s=dice.uniform(0, 0.05),
        )


def run_with_faults(
    experiment: Experiment, folder: Path, faults: Iterable[Fault]
) -> tuple[list[bytes], list[Landed]]:
    """Deals faults until they or the epochs run out. Returns the results, and the faults that landed."""
    command, landed = Command(experiment, folder), []
    try:
        for fault in faults:
            if not _await_moment(command, fault):
                break
            if fault.victim == command.kind:
                seconds = _strike_orchestrator(command, fault)
                command = Command(experiment, folder)
            else:
                seconds = _strike_descendant(command, fault)
            if seconds is not None:
                landed.append(Landed(fault.victim, fault.signal.name, fault.moment, seconds))
        return command.finish(), landed
    finally:
        if command.process.poll() is None:
            command.kill()


def _await_moment(command: Command, fault: Fault) -> bool:
    if fault.moment == RESTART:
        return command.wait_until(lambda: command.victims(ROLE if fault.victim == ROLE else FORK_SERVER))
    # A command first drops the rows after its checkpoint, so only new rows show that it plays.
    counts = [command.epochs()]

    def is_playing() -> bool:
        counts.append(command.epochs())
        return counts[-1] > counts[-2]

    return command.wait_until(is_playing)


def _strike_orchestrator(command: Command, fault: Fault) -> float | None:
    if not _send(command, command.process, fault):
        return None
    if fault.signal == SIGSTOP:
        time.sleep(1)
    seconds = command.kill()
    return seconds if command.process.returncode == -SIGKILL else None


def _strike_descendant(command: Command, fault: Fault) -> float | None:
    if not command.wait_until(lambda: command.victims(fault.victim)):
        return None
    if not (victims := command.victims(fault.victim)):
        return None
    victim, recoveries = victims[int(fault.place * len(victims))], command.recoveries()
    doomed = [victim.process, *(one.process for one in command.victims(ROLE) if fault.victim == FORK_SERVER)]
    if not _send(command, victim.process, fault):
        return None
    began = time.monotonic()

    def is_dealt_with() -> bool:
        if fault.victim == FORK_SERVER and fault.signal == SIGSTOP:
            return _status(victim.process) not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE)
        gone = all(_status(process) == psutil.STATUS_ZOMBIE for process in doomed)
        if fault.victim == FORK_SERVER and len(doomed) == 1:
            # Unless it had been asked for workers, it is replaced without a recovery.
            return gone and bool(command.victims(FORK_SERVER))
        return gone and command.recoveries() > recoveries

    command.wait_until(lambda: is_dealt_with() or _is_needless(victim))
    return time.monotonic() - began if is_dealt_with() else None


def _send(command: Command, process: psutil.Process, fault: Fault) -> bool:
    """Whether the signal met a running process, and a SIGSTOP was seen to stop it."""
    time.sleep(fault.delay_s)
    if fault.moment == CHECKPOINT and not command.wait_until(command.is_checkpointing, poll_s=0.001):
        return False
    if _status(process) in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE):
        return False
    try:
        process.send_signal(fault.signal)
    except psutil.NoSuchProcess:
        return False
    # A fork server is woken so soon that its stop may be missed.
    deadline = time.monotonic() + 2
    while fault.signal == SIGSTOP and _status(process) != psutil.STATUS_STOPPED:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.002)
    return True


def _is_needless(victim: Victim) -> bool:
    """Whether its runs have played their last epoch, so that no recovery need follow."""
    return bool(victim.runs) and all(epochs_of(run) == EPOCHS for run in victim.runs)


def _status(process: psutil.Process) -> str:
    """A process that has gone counts as a zombie."""
    with contextlib.suppress(psutil.NoSuchProcess):
        if process.is_running():
            return process.status()
    return psutil.STATUS_ZOMBIE
