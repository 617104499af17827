"""The base class of launchers. List a new one in `LAUNCHERS`, and in the choices of `HostingSettings`."""

import contextlib
import ipaddress
import signal
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from orchestrator.launchers.brokers.base import Broker
from quidpro.addresses import is_loopback, own_address
from quidpro.errors import BadInput
from quidpro.plan import Plan
from quidpro.settings import RunSettings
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

    # The run folder's `logs`.
    logs: Path
    # To be called with a worker and its exit code, unless `start` has replaced that process.
    on_exit: Callable[[str, int], None]
    # Shows the user a line.
    notify: Callable[[str], None]
    # For a launcher that brings a Prometheus: serves the metrics on one more host and returns the port,
    # and waits up to so many seconds for the final scrape.
    serve_metrics: Callable[[str], int]
    await_last_scrape: Callable[[float], Awaitable[None]]

    def log_of(self, worker: str) -> Path:
        return self.logs / f"{worker}.log"


class IdleMemory(NamedTuple):
    """Megabytes in use before any role is built."""

    launcher: int
    each_worker: int


class Launcher(ABC):
    """Starts and ends one run's workers. The run calls `open`, `start` for each attempt, and `close`."""

    # Whether its workers are plain processes of this machine, with the same cores and devices.
    is_local: ClassVar[bool] = False
    # Whether its workers can use any device but the CPU.
    offers_devices: ClassVar[bool] = False
    # None if its workers need not take their memory from this machine.
    idle_memory: ClassVar[IdleMemory | None] = None
    # Whether it sets `broker` for a run over MQTT that names none.
    brings_broker: ClassVar[bool] = False

    endpoint: Endpoint
    broker: Broker | None = None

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
    def max_runs(cls, plan: Plan, workers: int) -> int | None:
        """How many runs of that many workers fit at once. None where this machine's cores decide."""
        return None

    @classmethod
    def game_cores(cls, run: RunSettings, servers: int, cores: int) -> int | None:
        """Each environment server's part of the run's cores. None lets it count those of its own machine."""
        return max(1, cores // servers)

    @classmethod
    def shares_loopback(cls, run: RunSettings) -> bool:
        """Whether its workers reach what listens on this machine's loopback address."""
        return cls.is_local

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
