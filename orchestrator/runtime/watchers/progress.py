"""Shows how far runs have come: a bar for each on a terminal, plain lines elsewhere."""

import contextlib
import time
from collections.abc import Iterator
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
# Between the lines of a single run, and of each run among several.
_LINE_INTERVAL_S, _BATCH_LINE_INTERVAL_S = 5, 30


class ProgressDisplay(contextlib.ExitStack):
    """A command's standard error. When it is `quiet`, it shows only the runs' notices."""

    def __init__(self, quiet: bool, *, urls: bool = True) -> None:
        """`urls` says whether to show where each run serves its metrics."""
        super().__init__()
        self.urls = urls
        self.console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self.quiet, self.live = quiet, not quiet and (self.console.is_terminal or self.console.is_jupyter)
        columns = BarColumn(20), MofNCompleteColumn(), TextColumn("{task.description}", markup=False)
        self.bars = Progress(*columns, console=self.console, refresh_per_second=4, transient=True)
        if self.live:
            self.enter_context(self.bars)

    def tell(self, text: str) -> None:
        if not self.quiet:
            self.console.print(text)

    @contextlib.contextmanager
    def watching(self, plan: Plan, label: str = "") -> Iterator[Watcher]:
        """A run among several has a label."""
        watcher = _RunProgress(self, plan, label and f"{label}: ")
        try:
            yield watcher
        finally:
            self.bars.remove_task(watcher.bar)


class _RunProgress(Watcher):
    def __init__(self, display: ProgressDisplay, plan: Plan, prefix: str) -> None:
        self._display, self._plan, self._prefix = display, plan, prefix
        self.bar = display.bars.add_task(f"{prefix}starting", total=plan.run.epochs)
        between_lines = _BATCH_LINE_INTERVAL_S if prefix else _LINE_INTERVAL_S
        self._interval_s = _BAR_INTERVAL_S if display.live else between_lines

    def opened(self, folder: Path, metrics_url: str) -> None:
        lead = f"{self._prefix}metrics" if self._prefix else f"Writing to {folder}\nMetrics"
        if self._display.urls:
            self._display.tell(f"{lead} at {metrics_url}")

    def start(self, totals: Totals) -> None:
        self._first, self._began = totals.epoch, time.monotonic()
        self._due = self._began + (self._interval_s if self._prefix else 0)
        if self._prefix and totals.epoch:
            self._display.tell(f"{self._prefix}continuing after epoch {totals.epoch}")

    def epoch(self, epoch: Epoch, totals: Totals) -> None:
        run, now = self._plan.run, time.monotonic()
        if now < self._due and (self._prefix or epoch.number < run.epochs):
            return
        self._due = now + self._interval_s
        epochs_a_second = (epoch.number - self._first) / (now - self._began)
        left = f"{timedelta(seconds=round((run.epochs - epoch.number) / epochs_a_second))} left"
        welfare = f"{display_name(WELFARE)} {epoch.figures[WELFARE].mean():.1f}"
        status = f"{left}  {welfare}"
        if not self._prefix:
            steps = _short(epochs_a_second * self._plan.game.steps * run.episodes * run.seeds)
            sent = sum(one.messages for (*_, kind), one in totals.traffic.items() if kind not in ENV_KINDS)
            status = f"{left}  {steps} steps/s  {welfare}  {_short(sent)} messages"
        if self._display.live:
            self._display.bars.update(self.bar, completed=epoch.number, description=self._prefix + status)
        else:
            self._display.tell(f"{self._prefix}epoch {epoch.number}/{run.epochs}  {status}")

    def notice(self, text: str) -> None:
        self._display.console.print(self._prefix + text)


def _short(number: float) -> str:
    for size, unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if number >= size:
            return f"{number / size:.1f}{unit}"
    return f"{number:.0f}"
