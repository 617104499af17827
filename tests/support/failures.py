"""A protocol in which something goes wrong on cue, and runs that a test can inject with."""

import asyncio
import json
import os
import sys
import time
from pathlib import Path

import numpy as np

from agent_node.protocols.si_mate import SiMate
from orchestrator.runtime.event_loop import run_blocking
from orchestrator.runtime.runner import Runner
from orchestrator.runtime.watchers import Watcher
from tests.support.runs import plan_for

TINY = "game.steps=4 episodes=2 learner.hidden=8"
MISHAP = f"{TINY} protocol=tests.support.failures:Mishap"


class Mishap(SiMate):
    class Settings(SiMate.Settings):
        what: str = ""
        who: str = "1"
        epoch: int = 3
        seconds: float = 0

    async def finish(self, rollout):
        if rollout.epoch != self.settings.epoch or self.settings.who not in (self.seat.role, "all"):
            return
        match self.settings.what:
            case "raise":
                raise KeyError("the plugin's own words")
            case "exit":
                sys.exit(0)
            case "cancel":
                raise asyncio.CancelledError
            case "nan":
                rollout.shaped[:] = np.nan
            case "block":
                time.sleep(self.settings.seconds)
            case "await":
                await asyncio.Event().wait()


class FaultInjector(Watcher):
    """Calls `actions[n]` the first time that epoch n finishes, and `actions[0]` when training starts."""

    def __init__(self, actions=None):
        self.actions, self.notices = dict(actions or {}), []

    def opened(self, folder, metrics_url):
        self.folder, self.metrics_url, self.task = folder, metrics_url, asyncio.current_task()

    def start(self, totals):
        self._act(0)

    def epoch(self, epoch, totals):
        self._act(epoch.number)

    def notice(self, text):
        self.notices.append(text)

    def pid(self, role):
        return summary_of(self.folder)["roles"][role]["pid"]

    def _act(self, number):
        if number in self.actions:
            self.actions.pop(number)(self)


def signalling(role, number):
    return lambda run: os.kill(run.pid(role), number)


def play(words, folder, injector=None, **options):
    """A run, or its resumption, without the plot."""
    resuming = (folder / "config.yaml").exists()
    return run_blocking(
        Runner(plan_for(words), folder, [injector or FaultInjector()], resuming=resuming, **options).run()
    )


def summary_of(folder):
    return json.loads((folder / "summary.json").read_bytes())


def results_of(folder):
    return [(folder / name).read_bytes() for name in ("metrics.csv", "traffic.csv")]


def files_of(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("[!.]*") if path.is_file()}
