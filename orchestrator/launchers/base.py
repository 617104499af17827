"""What the orchestrator needs of a launcher."""

import ipaddress
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.runtime.watchers.metrics_page import MetricsPage
from quidpro.addresses import is_loopback, own_address
from quidpro.errors import BadInput
from quidpro.plan import Plan
from quidpro.wire.credentials import LOOPBACK, Credentials


@dataclass(frozen=True)
class Broker:
    # What the workers need in order to connect.
    access: dict[str, str]
    # What the broker itself needs: PEM files, by name.
    keys: dict[str, str]


@dataclass(frozen=True)
class Endpoint:
    """Where the orchestrator awaits its workers."""

    host: str = LOOPBACK
    port: int = 0
    # Whether to use TLS even on loopback.
    tls: bool = False
    # What the workers call the host, if they know it by another name.
    known_as: str | None = None
    # Set where the launcher brings an MQTT broker.
    broker: Broker | None = field(default=None, repr=False)
    # The user's own files, by name, for workers that do not share the working folder.
    code: dict[str, bytes] = field(default_factory=dict, repr=False)

    @property
    def on_loopback(self) -> bool:
        return is_loopback(self.known_as or self.host)


@dataclass(frozen=True)
class LaunchContext:
    """What a command holds open for a run before any worker starts."""

    endpoint: Endpoint
    page: MetricsPage


@dataclass(frozen=True)
class Launch:
    plan: Plan
    # Where a worker's output goes, as `<worker>.log`.
    logs: Path
    # To be called with a worker and its exit code, unless `start` has replaced that process.
    on_exit: Callable[[str, int], None]
    # Shows the user a line.
    notify: Callable[[str], None]
    context: LaunchContext


class Launcher(ABC):
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        # How long started workers may take to join. None waits for ever.
        self.join_timeout_s: float | None = launch.plan.run.timeout_s

    @classmethod
    def survey(cls, plan: Plan, workers: int) -> Endpoint:
        """Raises `BadInput` unless that many workers can be started. May block, and leaves nothing."""
        return choose_endpoint(plan, LOOPBACK)

    @classmethod
    def capacity(cls, plan: Plan, workers: int) -> int | None:
        """How many runs of that many workers fit at once. None where this machine's cores decide."""
        return None

    @abstractmethod
    async def start(self, all_credentials: Sequence[Credentials]) -> None:
        """Starts a worker for each ticket, ending first any earlier process of that worker."""

    @abstractmethod
    async def close(self, grace_s: float) -> None:
        """Gives the workers that long to exit, then ends them."""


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
