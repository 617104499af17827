"""The connection to a Ray cluster, which all runs of this process share."""

import contextlib
import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator

import ray

from quidpro.addresses import split_address
from quidpro.errors import BadInput
from quidpro.settings.hosting import RaySettings

_CONNECT_S = 5
_connecting = threading.Lock()


def connect(settings: RaySettings) -> None:
    """Never starts a cluster. A connection that the user's own code has made is used as it is."""
    with _connecting, _keeping_sigterm_handler():
        if ray.is_initialized():
            return
        address = settings.address or os.environ.get("RAY_ADDRESS") or "auto"
        try:
            if address != "auto":
                # Ray itself would try for many minutes.
                socket.create_connection(split_address(address.rpartition("//")[2]), _CONNECT_S).close()
            ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
        except ray.exceptions.AuthenticationError:
            raise BadInput(
                "the Ray cluster did not let this process in. Set RAY_AUTH_MODE=token, "
                "and copy the head's ~/.ray/auth_token to this machine."
            ) from None
        except (OSError, ValueError, OverflowError, RuntimeError) as error:
            reason = "none answers on this machine" if address == "auto" else f"{address}: {error}"
            raise BadInput(
                f"launcher=ray cannot reach a Ray cluster ({reason}). Start one with `ray start --head`, "
                "or set ray.address to the HOST:PORT of its head, and run quidpro on one of its nodes."
            ) from None


@contextlib.contextmanager
def _keeping_sigterm_handler() -> Iterator[None]:
    """On the main thread `ray.init` sets a handler of its own, which exits without saving."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


def count_runs(settings: RaySettings, workers: int) -> int:
    """How many runs the cluster holds at once."""
    connect(settings)
    cpus = [node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]]
    # A worker cannot straddle nodes. The rounding keeps 1 / 0.1 from being 9.
    runs = sum(int(round(count / settings.cpus, 6)) for count in cpus) // workers
    if not runs and not settings.autoscale:
        raise BadInput(
            f"the Ray cluster is too small: {workers} workers need {settings.cpus:g} CPU each, and its "
            f"{len(cpus)} node(s) have {sum(cpus):g} in all. Add nodes, lower ray.cpus, "
            "or set ray.autoscale=true if it grows on demand."
        )
    return max(runs, 1)
