"""Helpers for tests: plans, roles in this process, and the command in another."""

import asyncio
import contextlib
import signal
import subprocess
import sys
import time

from orchestrator.config import parse_assignments, resolve
from quidpro.exchange.mesh import Mesh
from quidpro.transports.base import TransportContext
from quidpro.transports.memory import MemoryTransport
from quidpro.wire.credentials import Credentials

QUIDPRO = [sys.executable, "-m", "quidpro"]


def plan_for(words=""):
    return resolve(parse_assignments(words.split()))


def memory_meshes(plan):
    """Every role's links, within this process."""
    context = TransportContext(plan, Credentials(worker="test", control="", key=""), "test")
    return {role: Mesh(MemoryTransport(role, context)) for role in plan.links}


def together(*jobs):
    """Runs coroutines side by side, and returns their results."""

    async def gather():
        return await asyncio.gather(*jobs)

    return asyncio.run(gather())


def quidpro(*words, **options):
    """Runs the command to its end."""
    return subprocess.run([*QUIDPRO, *map(str, words)], capture_output=True, text=True, **options)


def start_quidpro(*words, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*QUIDPRO, *map(str, words)], **pipes, **options)


@contextlib.contextmanager
def command_that_heeds(numbers, *words):
    """A shell or nohup may have left a signal ignored, and children would inherit that."""
    earlier = [signal.signal(number, signal.default_int_handler) for number in numbers]
    with start_quidpro(*words) as command:
        for number, handler in zip(numbers, earlier, strict=True):
            signal.signal(number, handler)
        try:
            yield command
        finally:
            command.kill()


def wait_until(condition, seconds=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def metrics_bytes(run):
    return (run.path / "metrics.csv").read_bytes()
