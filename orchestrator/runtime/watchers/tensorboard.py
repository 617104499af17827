"""Logs each figure's mean over seeds for TensorBoard, which is an optional dependency."""

import time
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from orchestrator.runtime.watchers import Watcher
from orchestrator.storage.epoch import Epoch, seed_means
from orchestrator.storage.totals import Totals

_FLUSH_S = 5


class TensorBoardLog(Watcher):
    def __init__(self, folder: Path) -> None:
        # An absolute path is never taken for a URL.
        self.writer = EventFileWriter(str(folder.absolute() / "tensorboard"), flush_secs=_FLUSH_S)

    def start(self, totals: Totals) -> None:
        # Tells TensorBoard to forget the epochs that are about to be played again.
        self._log(totals.epoch + 1, session_log={"status": "START"})

    def epoch(self, epoch: Epoch, totals: Totals) -> None:
        means = [{"tag": name, "simple_value": mean} for name, mean in seed_means(epoch.figures).items()]
        self._log(epoch.number, summary={"value": means})

    def _log(self, step: int, **content: Any) -> None:
        self.writer.add_event(Event(wall_time=time.time(), step=step, **content))
