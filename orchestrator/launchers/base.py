"""The base class of launchers. List a new one in `LAUNCHERS`, and in the choices of `HostingSettings`."""

import contextlib
import ipaddress
import signal
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from quidpro.addresses import is_loopback, own_address
from quidpro.errors import BadInput
from quidpro.plan import Plan
from quidpro.wire.credentials import Credentials


@dataclass(frozen=True)
class Endpoint:
    """Where the orchestrator listens for its workers."""

    host: str
    port: int
    # Whether to use TLS even on loopback.
    tls: bool
    # What the workers call the host, if they know it by another name.
    known_as: str | None = None

    @property
    def on_loopback(self) -> bool:
        return is_loopback(self.known_as or self.host)


@dataclass(frozen=True)
class LaunchContext:
    """What a run offers its launcher."""

    # Where a worker's output goes, as `<worker>.log`.
    logs: Path
    # To be called with a worker and its exit code, unless `start` has replaced that process.
    on_exit: Callable[[str, int], None]
    # Shows the user a line.
    notify: Callable[[str], None]
    # For a launcher that brings a Prometheus: serves the metrics on one more host and returns the port,
    # and waits up to so many seconds for the final scrape.
    serve_metrics: Callable[[str], int]
    await_last_scrape: Callable[[float], Awaitable[None]]


class Launcher(ABC):
    """Starts and ends one run's workers. The run calls `open`, `start` for each attempt, and `close`."""

    endpoint: Endpoint
    # How workers connect to the MQTT broker, if the launcher brings one.
    broker_access: dict[str, str] | None = None

    def __init__(self, plan: Plan, workers: int) -> None:
        """A subclass sets `endpoint`, and raises `BadInput` unless that many workers can be started.

        It may block. It must start nothing, since launchers are also made just to check a plan.
        """
        self.plan = plan
        # How long started workers may take to join. None waits for ever.
        self.join_timeout_s: float | None = plan.run.timeout_s

    @classmethod
    def warm_up(cls) -> contextlib.AbstractContextManager[object]:
        """Entered once, as early as possible, around all the runs of a command."""
        return contextlib.nullcontext()

    @classmethod
    def capacity(cls, plan: Plan, workers: int) -> int | None:
        """How many runs of that many workers fit at once. None where this machine's cores decide."""
        return None

    def shown_metrics_url(self, page: str) -> str:
        """Where the user finds the metrics that are served at that address."""
        return page

    def shown_command(self, words: str) -> str:
        """What the user types in order to run `quidpro` with these words."""
        return f"quidpro {words}"

    def open(self, context: LaunchContext) -> None:
        self.context = context

    @abstractmethod
    async def start(self, workers: Sequence[Credentials]) -> None:
        """Starts a process for each worker, first ending any earlier one."""

    @abstractmethod
    async def close(self, grace_s: float) -> None:
        """Gives the workers that long to exit, then ends them."""


def describe_exit(code: int) -> str:
    names = {-number: f"was killed by {number.name}" for number in signal.Signals}
    return names.get(code, f"exited with code {code}")


def choose_endpoint(plan: Plan, name: str) -> Endpoint:
    control = plan.run.control
    try:
        host = own_address(name, control.port)
    except (OSError, UnicodeError) as error:
        raise BadInput(
            f"control.host, control.port: cannot listen on {name}:{control.port} ({error}). "
            "Give an address of this machine, and a free port."
        ) from None
    if ipaddress.ip_address(host).is_unspecified:
        raise BadInput(f"control.host={name}: give the one address at which the workers reach this machine")
    return Endpoint(host, control.port, control.tls)
