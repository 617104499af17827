"""Forks a worker for each line on standard input, and reports exits on the pipe that its argument names.

When its input ends, the orchestrator is gone, and it takes every worker with it.
"""

import gc
import importlib
import json
import multiprocessing
import os
import pkgutil
import resource
import select
import signal
import sys
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

from agent_node.learners import LEARNERS
from agent_node.protocols import PROTOCOLS, Protocol
from env_server import games
from env_server.games import GAMES
from quidpro.wire.credentials import Credentials

# Imported before the fork, so that all workers share their pages. Classes of settings come before torch:
# to find a field's docstring, pydantic searches every module that is loaded.
PRELOAD = (
    *(entry.target.partition(":")[0] for entry in (*GAMES.values(), *PROTOCOLS.values())),
    *(entry.settings.partition(":")[0] for entry in LEARNERS.values() if entry.settings),
    *(module.name for module in pkgutil.iter_modules(games.__path__, f"{games.__name__}.")),
    "agent_node.agent",
    "env_server.server",
    "numpy.random",
    "orchestrator.worker.control_client",
    "quidpro.transports.grpc",
    "quidpro.transports.mqtt",
    LEARNERS[Protocol.default_learner].target.partition(":")[0],
    "agent_node.networks.mlp",
)


def main() -> None:
    # It serves runs of any size, and some systems begin with room for only 256 open files.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 4096)), hard))
    _preload()
    children: dict[int, BaseProcess] = {}
    requests, pending = sys.stdin.fileno(), b""
    try:
        _send_event(ready=True)
        while True:
            if requests in wait([requests, *(child.sentinel for child in children.values())]):
                if not (chunk := os.read(requests, 2**16)):
                    return
                *lines, pending = (pending + chunk).split(b"\n")
                for line in lines:
                    _handle(json.loads(line), children)
            for number in [number for number, child in children.items() if child.exitcode is not None]:
                _send_event(exited=number, code=children.pop(number).exitcode)
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)


def _preload() -> None:
    # The imports take seconds, in which the orchestrator may die. A thread would be unsafe to fork.
    hangup = select.poll()
    hangup.register(sys.stdin, select.POLLHUP)
    signal.signal(signal.SIGALRM, lambda *_: hangup.poll(0) and os._exit(1))
    signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
    for module in PRELOAD:
        importlib.import_module(module)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    # The collector would otherwise write to every shared page.
    gc.freeze()


def _handle(request: dict[str, Any], children: dict[int, BaseProcess]) -> None:
    if "fork" in request:
        child = multiprocessing.get_context("fork").Process(target=_run_worker, args=(request,))
        children[request["fork"]] = child
        child.start()
    elif request["kill"] in children:
        children[request["kill"]].kill()


def _run_worker(request: dict[str, Any]) -> None:
    from orchestrator.worker.control_client import run_worker

    # Or the orchestrator would not see the end of the pipe when the server dies.
    os.close(int(sys.argv.pop()))
    log = os.open(request["log"], os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(log, stream.fileno())
    # What a plugin prints must reach the log even if the worker is killed.
    sys.stdout = sys.stderr
    os.chdir(request["cwd"])
    sys.path[:] = request["path"]
    importlib.invalidate_caches()
    sys.exit(run_worker(Credentials.model_validate_json(request["credentials"])))


def _send_event(**event: Any) -> None:
    os.write(int(sys.argv[1]), f"{json.dumps(event)}\n".encode())


if __name__ == "__main__":
    main()
