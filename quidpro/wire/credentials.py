"""What a worker needs in order to join a run."""

from pydantic import Field

from quidpro.settings.base import Port, Settings

WIRE_VERSION = 1
# The optional parts of the wire protocol, which a worker lists in its Hello.
MASKS, ABSENCES, CONTINUOUS, TRANSFERS = FEATURES = ("masks", "absences", "continuous", "transfers")
ORCHESTRATOR = "orchestrator"
LOOPBACK = "127.0.0.1"
# The exit code of a worker that had joined, and then lost its connection to the orchestrator.
CUT_OFF = 75


class Certificates(Settings):
    """A member's side of mutual TLS, in PEM."""

    authority: str
    certificate: str
    private_key: str = Field(repr=False)


class Credentials(Settings):
    """A secret: it travels by pipe or in a private file, never on a command line."""

    worker: str
    # host:port of the orchestrator's control service.
    control: str
    key: str = Field(repr=False)
    # Where the worker listens, and its peers find it. No host means the one that faces the orchestrator.
    host: str | None = LOOPBACK
    port: Port = 0
    # Only a run that stays on loopback goes without.
    tls: Certificates | None = None


def certified_name(member: str) -> str:
    """The DNS name in a member's certificate. It names a role, not a host, so a role may move."""
    return f"role-{member}.quidpro.invalid"


def version_mismatch(run: object, worker: object) -> str:
    return (
        f"the run speaks version {run} of the wire protocol, and the worker {worker}; "
        "install the same release of quidpro on both sides"
    )


def heartbeat_s(timeout_s: float, roles: int = 1) -> float:
    """How often a worker shows that it is alive. Twice a second, 256 workers would keep a core busy."""
    return min(max(0.5, roles / 32), timeout_s / 8)
