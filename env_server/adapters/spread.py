"""Spreads the copies of a slow environment over several processes."""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from multiprocessing import Pipe
from typing import Any

from env_server.adapters.copies import Copies, Recipe, Report
from quidpro.errors import LinkLost

# A process must have this much to do in each step, to be worth the messages to and from it.
LEAST_WORK_S = 0.0005
# How long a process may take to close its copies.
_CLOSE_S = 3


def count_processes(step_s: float, copies: int, cores: int) -> int:
    """How many processes should share that many copies, each of which takes `step_s` for a step."""
    return max(1, min(cores, copies, int(step_s * copies / LEAST_WORK_S)))


class SpreadCopies:
    """Like `Copies`. This process steps the first share of them, and a child process each other share."""

    def __init__(self, recipe: Recipe, factory_seeds: Sequence[int], processes: int) -> None:
        bounds = (len(factory_seeds) * share // processes for share in range(processes + 1))
        self._own_share, *shares = itertools.starmap(slice, itertools.pairwise(bounds))
        self._own = Copies(recipe, factory_seeds[self._own_share])
        self._children = [(_Child(recipe, factory_seeds[share]), share) for share in shares]

    def reset(self, seeds: Sequence[Sequence[int]]) -> Report:
        return self._call("reset", seeds)

    def step(self, actions: Sequence[Sequence[Any]]) -> Report:
        return self._call("step", actions)

    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            for child, _ in self._children:
                child.hang_up()
                stack.callback(child.end)
            self._own.close()

    def _call(self, method: str, by_copy: Sequence[Any]) -> Report:
        for child, share in self._children:
            child.send((method, by_copy[share]))
        report: Any = getattr(self._own, method)(by_copy[self._own_share])
        for child, _ in self._children:
            for joined, more in zip(report, child.receive(), strict=True):
                joined.extend(more)
        return Report(*report)


class _Child:
    """A new interpreter, since a fork of a process with gRPC's threads may deadlock."""

    def __init__(self, recipe: Recipe, factory_seeds: Sequence[int]) -> None:
        self._name = recipe.name
        self._pipe, theirs = Pipe()
        module, path = "env_server.adapters.child", [entry for entry in sys.path if isinstance(entry, str)]
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", module, str(theirs.fileno()), str(os.getpid())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, path))},
            )
        self.send((recipe, factory_seeds))

    def send(self, message: object) -> None:
        # If the child is gone, `receive` says why.
        with contextlib.suppress(ConnectionError):
            self._pipe.send(message)

    def receive(self) -> Report:
        try:
            reply: Report | BaseException = self._pipe.recv()
        except EOFError, ConnectionError:
            code = self.end()
            names = {-number: f"was killed by {number.name}" for number in signal.Signals}
            how = names.get(code, f"exited with code {code}")
            # As after the loss of a role, the run goes back to its last checkpoint.
            raise LinkLost(f"a process that steps game={self._name} {how}") from None
        if isinstance(reply, BaseException):
            raise reply
        return reply

    def hang_up(self) -> None:
        self._pipe.close()

    def end(self) -> int:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_CLOSE_S)
        self._process.kill()
        return self._process.wait()
