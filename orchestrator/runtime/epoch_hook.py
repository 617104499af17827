"""`on_epoch`: a function of the user's that sees each epoch's figures, and may stop the run."""

import inspect
import traceback
from collections.abc import Callable
from dataclasses import dataclass

from orchestrator.runtime.event_loop import on_calling_thread
from orchestrator.storage.epoch import seed_means
from orchestrator.storage.results import Run
from quidpro.arrays import Figures
from quidpro.errors import BadInput, RunFailed, StopRun


@dataclass(frozen=True)
class EpochResult:
    """A finished epoch, which is already in its run's metrics.csv."""

    run: Run
    # From 1.
    epoch: int
    seeds: range
    # By column of metrics.csv, with a value for each of the seeds.
    figures: Figures

    @property
    def means(self) -> dict[str, float]:
        """The mean over seeds of each figure that is defined in any."""
        return seed_means(self.figures)


EpochHook = Callable[[EpochResult], object]


def check_hook(hook: object) -> None:
    if hook is not None and (not callable(hook) or inspect.iscoroutinefunction(hook)):
        raise BadInput(f"on_epoch={hook!r}: give a plain function that takes an EpochResult")


async def call_hook(hook: EpochHook, result: EpochResult) -> None:
    """Raises `StopRun` if the hook does, and `RunFailed` for any other exception."""

    def call() -> None:
        try:
            hook(result)
        except StopRun:
            raise
        except Exception as error:
            raise RunFailed(
                f"on_epoch raised {error!r} at epoch {result.epoch}\n\n{traceback.format_exc().strip()}"
            ) from error

    await on_calling_thread(call)
