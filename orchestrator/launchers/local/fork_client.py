"""The orchestrator's handle on a fork server, which imports torch once for all local workers."""

import contextlib
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.worker import ENVIRONMENT
from quidpro.errors import RunFailed
from quidpro.wire.credentials import Credentials

_TICK_S = 0.2
# How long the fork server's imports may take. On a shared disk they can take minutes.
_START_S = 600
_NAME = "the process that starts the workers"


@dataclass(frozen=True)
class Child:
    # Done once the fork server has finished its imports or been killed.
    server_ready: Future[None]
    # Its exit code, negative for a signal.
    exited: Future[int]
    kill: Callable[[], None]


class ForkServerClient:
    """Unlike multiprocessing's fork server, this one does not import the user's script again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._server = _ServerProcess()

    def fork(self, credentials: Credentials, log: Path) -> Child:
        with self._lock:
            # A server that has died took its workers with it, and their runs need new ones.
            while not (child := self._server.fork(credentials, log)):
                self._server = _ServerProcess()
            return child

    def close(self) -> None:
        self._server.close()


class _ServerProcess:
    def __init__(self) -> None:
        self._ready: Future[None] = _uncancellable_future()
        self._exits: dict[int, tuple[Future[int], Path]] = {}
        self._failure: RunFailed | None = None
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        self._gone = threading.Event()
        # Not its standard output, where any module that it imports may print.
        events, events_out = os.pipe()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "orchestrator.launchers.local.fork_server", str(events_out)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[events_out],
            env=os.environ | ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(filter(None, _import_path()))},
            # Ctrl-C must reach the orchestrator alone, which first saves the workers' state.
            process_group=0,
        )
        os.close(events_out)
        self._listener = threading.Thread(target=self._listen, args=[events], daemon=True)
        self._listener.start()
        threading.Thread(target=self._keep_running, daemon=True).start()

    def fork(self, credentials: Credentials, log: Path) -> Child | None:
        """None if the server has died."""
        with self._lock:
            if self._gone.is_set():
                return None
            number = next(self._numbers)
            self._exits[number] = (exited := _uncancellable_future()), log.absolute()
        environment = {"log": str(log.absolute()), "cwd": str(Path.cwd()), "path": _import_path()}
        self._request(fork=number, credentials=credentials.model_dump_json(), **environment)
        return Child(self._ready, exited, lambda: self._request(kill=number))

    def close(self) -> None:
        self._process.kill()
        self._listener.join()

    def _request(self, **request: Any) -> None:
        assert self._process.stdin
        with self._lock, contextlib.suppress(BrokenPipeError, ValueError):
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()

    def _keep_running(self) -> None:
        """Wakes a server that a signal has stopped. Replacing it would end every run's workers."""
        # Ticks are counted, not timed, so that a suspended job does not make the server look slow.
        for tick in itertools.count():
            if self._gone.wait(_TICK_S):
                return
            self._process.send_signal(signal.SIGCONT)
            if tick * _TICK_S > _START_S and not self._ready.done():
                self._failure = RunFailed(f"{_NAME} did not finish its imports in {_START_S:g} s")
                self._process.kill()

    def _listen(self, events: int) -> None:
        with contextlib.suppress(BrokenPipeError), self._process, os.fdopen(events, "rb") as lines:
            for event in map(json.loads, lines):
                if "exited" in event:
                    self._exits.pop(event["exited"])[0].set_result(event["code"])
                else:
                    self._ready.set_result(None)
            # The number of a process group is not given out again while it has a member.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        with self._lock:
            self._gone.set()
        self._report_death(self._process.returncode)

    def _report_death(self, code: int) -> None:
        """A signal loses the workers, which a recovery replaces. An error in an import would recur."""
        if self._ready.done():
            code = -signal.SIGKILL
        elif code >= 0 or self._failure:
            self._ready.set_exception(self._failure or RunFailed(f"{_NAME} could not start"))
        else:
            self._ready.set_result(None)
        for exited, log in self._exits.values():
            with contextlib.suppress(OSError), log.open("a") as output:
                print(f"ended with {_NAME}", file=output)
            exited.set_result(code)


def _import_path() -> list[str]:
    """Imports ignore any other entry, such as a `Path` that a notebook has added."""
    return [entry for entry in sys.path if isinstance(entry, str)]


def _uncancellable_future() -> Future[Any]:
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future


_shared: list[ForkServerClient] = []
_shared_lock = threading.Lock()


@contextlib.contextmanager
def shared_fork_server() -> Iterator[ForkServerClient]:
    """The one fork server, which lasts while any such block does. Runs within a block start at once."""
    with _shared_lock:
        fork_server = _shared[-1] if _shared else ForkServerClient()
        _shared.append(fork_server)
    try:
        yield fork_server
    finally:
        with _shared_lock:
            _shared.pop()
            if not _shared:
                fork_server.close()
