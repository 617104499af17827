"""What a worker needs in order to join a run."""

from pydantic import Field

from quidpro.settings import Settings

WIRE_VERSION = 1
ORCHESTRATOR = "orchestrator"


class Ticket(Settings):
    """A secret: it travels by pipe or in a private file, never on a command line."""

    worker: str
    # host:port of the orchestrator's control service.
    control: str
    key: str = Field(repr=False)
    # The address at which the worker listens, and its peers find it.
    host: str = "127.0.0.1"


def heartbeat_s(timeout_s: float) -> float:
    """How often a worker shows that it is alive."""
    return min(0.5, timeout_s / 8)
