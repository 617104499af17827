"""Logs each figure's mean over seeds for TensorBoard, which is an optional dependency."""

import importlib.util
import time
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.runtime.watchers import Watcher
from orchestrator.storage.epoch import Epoch
from orchestrator.storage.totals import Totals
from quidpro.errors import BadInput
from quidpro.plan import Plan

_FLUSH_S = 5


def require_tensorboard(plan: Plan) -> None:
    if plan.run.tensorboard and not importlib.util.find_spec("tensorboard"):
        raise BadInput(
            "tensorboard=true needs a package that is not installed: run `pip install tensorboard`"
        )


class TensorBoardLog(Watcher):
    """Does nothing unless the run asks for it."""

    def __init__(self, plan: Plan) -> None:
        self._wanted = plan.run.tensorboard
        self._writer: Any = None

    def __enter__(self) -> "TensorBoardLog":
        return self

    def __exit__(self, *_: object) -> None:
        if self._writer:
            self._writer.close()

    def opened(self, folder: Path, metrics_url: str) -> None:
        if self._wanted:
            from tensorboard.summary.writer.event_file_writer import EventFileWriter

            # An absolute path is never taken for a URL.
            self._writer = EventFileWriter(str(folder.absolute() / "tensorboard"), flush_secs=_FLUSH_S)

    def start(self, totals: Totals) -> None:
        if self._writer:
            # Tells TensorBoard to forget the epochs that are about to be played again.
            self._log(totals.epoch + 1, session_log={"status": "START"})

    def epoch(self, epoch: Epoch, totals: Totals) -> None:
        if self._writer:
            defined = {name: values[~np.isnan(values)] for name, values in epoch.figures.items()}
            means = [{"tag": name, "simple_value": row.mean()} for name, row in defined.items() if len(row)]
            self._log(epoch.number, summary={"value": means})

    def _log(self, step: int, **content: Any) -> None:
        from tensorboard.compat.proto.event_pb2 import Event

        self._writer.add_event(Event(wall_time=time.time(), step=step, **content))
