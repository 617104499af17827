"""What one input may cost, and what no input may reach."""

import contextlib
import resource
import signal
import sys

from env_server.adapters import factories
from quidpro.errors import BadInput
from quidpro.plugins import loading

CPU_SECONDS = 3
MEMORY_MB = 300
# Whole names, since `module:np.load` would reach whatever a module has imported.
PLUGINS = ("examples.sharing:Sharing", "examples.fishery:Fishery")
_FORBIDDEN = ("socket.", "subprocess.", "os.exec", "os.fork", "os.posix_spawn", "os.system")


class TooCostly(BaseException):
    """No `Exception`, so that the code under test cannot take it for bad input."""


def confine() -> None:
    """From now on this process imports no plugin but the examples, opens no socket and starts no process."""
    import_module_of = loading.import_module_of

    def import_example(key, name):
        if name not in PLUGINS:
            raise BadInput(f"{key}: the fuzzer does not import {name:.100}")
        return import_module_of(key, name)

    def audit(event, _):
        if event.startswith(_FORBIDDEN):
            raise TooCostly(f"it asked for {event}")

    def stop(*_):
        raise TooCostly(f"it took over {CPU_SECONDS} s of CPU")

    loading.import_module_of = factories.import_module_of = import_example
    sys.addaudithook(audit)
    signal.signal(signal.SIGPROF, stop)
    resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))


@contextlib.contextmanager
def within_limits():
    peak = _peak_mb()
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        if _peak_mb() - peak > MEMORY_MB:
            raise TooCostly(f"it raised the peak of memory by over {MEMORY_MB} MB")


def _peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
