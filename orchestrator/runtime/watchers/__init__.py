"""What follows a run as it goes: the progress display, the metrics page and TensorBoard's log."""

from pathlib import Path

from orchestrator.storage.epoch import Epoch
from orchestrator.storage.totals import Totals


class Watcher:
    def opened(self, folder: Path, metrics_url: str) -> None:
        """The run has its folder and its metrics page."""

    def start(self, totals: Totals) -> None:
        """Training begins, or begins again from a checkpoint, after `totals.epoch`."""

    def epoch(self, epoch: Epoch, totals: Totals) -> None:
        """An epoch has finished, and `totals` includes it."""

    def saved(self, totals: Totals) -> None:
        """A checkpoint has been taken, and `totals` includes its readings of the sockets."""

    def notice(self, text: str) -> None:
        """Something that the user should know."""
