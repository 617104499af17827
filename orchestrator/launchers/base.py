"""What the orchestrator needs of a launcher."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from quidpro.plan import Plan
from quidpro.ticket import Ticket


@dataclass(frozen=True)
class Launch:
    plan: Plan
    # Where a worker's output goes, as `<worker>.log`.
    logs: Path
    # To be called with a worker and its exit code, unless `start` has replaced that process.
    on_exit: Callable[[str, int], None]
    # Shows the user a line.
    notify: Callable[[str], None]


class Launcher(ABC):
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        # How long started workers may take to join. None waits for ever.
        self.join_timeout_s: float | None = launch.plan.run.timeout_s

    @abstractmethod
    async def start(self, tickets: Sequence[Ticket]) -> None:
        """Starts a worker for each ticket, ending first any earlier process of that worker."""

    @abstractmethod
    async def close(self, grace_s: float) -> None:
        """Gives the workers that long to exit, then ends them."""
