"""Shows how far a run has come: a bar on a terminal, plain lines elsewhere."""

import time
from datetime import timedelta
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from orchestrator.runtime.watchers import Watcher
from orchestrator.storage.epoch import Epoch
from orchestrator.storage.figure_names import WELFARE, display_name
from orchestrator.storage.totals import Totals
from quidpro.plan import Plan
from quidpro.wire.frames import ENV_KINDS

_BAR_INTERVAL_S = 0.2
_LINE_INTERVAL_S = 5


class Notices(Watcher):
    def __init__(self) -> None:
        self.console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def notice(self, text: str) -> None:
        self.console.print(text)


class ProgressDisplay(Notices):
    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self._plan = plan
        self._live = self.console.is_terminal or self.console.is_jupyter
        columns = (
            BarColumn(bar_width=20),
            MofNCompleteColumn(),
            TextColumn("{task.description}", markup=False),
        )
        self._bar = Progress(*columns, console=self.console, auto_refresh=False, disable=not self._live)
        self._task = self._bar.add_task("starting", total=plan.run.epochs)

    def __enter__(self) -> "ProgressDisplay":
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    def opened(self, folder: Path, metrics_url: str) -> None:
        self.notice(f"Writing to {folder}\nMetrics at {metrics_url}")

    def start(self, totals: Totals) -> None:
        self._first, self._began, self._due = totals.epoch, time.monotonic(), 0.0

    def epoch(self, epoch: Epoch, totals: Totals) -> None:
        run, now = self._plan.run, time.monotonic()
        if now < self._due and epoch.number < run.epochs:
            return
        self._due = now + (_BAR_INTERVAL_S if self._live else _LINE_INTERVAL_S)
        epochs_a_second = (epoch.number - self._first) / (now - self._began)
        steps_a_second = epochs_a_second * self._plan.game.steps * run.episodes * run.seeds
        messages = sum(
            counts.messages for (*_, kind), counts in totals.traffic.items() if kind not in ENV_KINDS
        )
        status = (
            f"{timedelta(seconds=round((run.epochs - epoch.number) / epochs_a_second))} left  "
            f"{_short(steps_a_second)} steps/s  {display_name(WELFARE)} {epoch.figures[WELFARE].mean():.1f}  "
            f"{_short(messages)} messages"
        )
        if self._live:
            self._bar.update(self._task, completed=epoch.number, description=status, refresh=True)
        else:
            self.console.print(f"epoch {epoch.number}/{run.epochs}  {status}")


def _short(number: float) -> str:
    for size, unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if number >= size:
            return f"{number / size:.1f}{unit}"
    return f"{number:.0f}"
