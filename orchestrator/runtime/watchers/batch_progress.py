"""Shows how far several runs have come: a bar for each on a terminal, plain lines elsewhere."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from orchestrator.runtime.watchers import Watcher
from orchestrator.runtime.watchers.progress import Notices
from orchestrator.storage.epoch import Epoch
from orchestrator.storage.figure_names import WELFARE, display_name
from orchestrator.storage.totals import Totals
from quidpro.plan import Plan

_LINE_INTERVAL_S = 30


class BatchDisplay(Notices):
    def __init__(self, runs: int, finished: int, quiet: bool) -> None:
        super().__init__()
        self._runs, self._ended, self._quiet = runs, finished, quiet
        self.live = not quiet and (self.console.is_terminal or self.console.is_jupyter)
        columns = (
            BarColumn(bar_width=20),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            TextColumn("{task.description}", markup=False),
        )
        self.bars = Progress(*columns, console=self.console, refresh_per_second=2, transient=True)

    def __enter__(self) -> "BatchDisplay":
        self.tell(f"Runs: {self._runs}" + (f", of which {self._ended} are finished" if self._ended else ""))
        if self.live:
            self.bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.live:
            self.bars.stop()

    def tell(self, text: str) -> None:
        if not self._quiet:
            self.notice(text)

    @contextlib.contextmanager
    def watching(self, label: str, plan: Plan) -> Iterator[Watcher]:
        watcher = _JobWatcher(self, label, plan.run.epochs)
        try:
            yield watcher
        except Exception as error:
            self._end(f"{label}: failed: " + str(error).partition("\n")[0])
            raise
        else:
            self._end(f"{label}: done")
        finally:
            self.bars.remove_task(watcher.bar)

    def _end(self, text: str) -> None:
        self._ended += 1
        self.tell(f"[{self._ended}/{self._runs}] {text}")


class _JobWatcher(Watcher):
    def __init__(self, display: BatchDisplay, label: str, epochs: int) -> None:
        self._display, self._label, self._epochs = display, label, epochs
        self.bar = display.bars.add_task(label, total=epochs)
        self._due = time.monotonic() + _LINE_INTERVAL_S

    def opened(self, folder: Path, metrics_url: str) -> None:
        self._display.tell(f"{self._label}: metrics at {metrics_url}")

    def start(self, totals: Totals) -> None:
        self._display.bars.reset(self.bar, completed=totals.epoch)
        if totals.epoch:
            self._display.tell(f"{self._label}: continuing after epoch {totals.epoch}")

    def epoch(self, epoch: Epoch, totals: Totals) -> None:
        welfare = f"{display_name(WELFARE)} {epoch.figures[WELFARE].mean():.1f}"
        if self._display.live:
            description = f"{self._label}  {welfare}"
            self._display.bars.update(self.bar, completed=epoch.number, description=description)
        elif time.monotonic() >= self._due:
            self._due = time.monotonic() + _LINE_INTERVAL_S
            self._display.tell(f"{self._label}: epoch {epoch.number}/{self._epochs}  {welfare}")

    def notice(self, text: str) -> None:
        self._display.notice(f"{self._label}: {text}")
