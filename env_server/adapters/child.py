"""The process that steps a share of an environment's copies, until its parent hangs up or dies."""

import contextlib
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection

from env_server.adapters.copies import Copies

_WATCH_S = 0.5


def serve(pipe: Connection) -> None:
    with contextlib.ExitStack() as stack, contextlib.suppress(EOFError, ConnectionError):
        arguments, copies = pipe.recv(), None
        while True:
            method, by_copy = pipe.recv()
            try:
                copies = copies or stack.enter_context(contextlib.closing(Copies(*arguments)))
                reply = getattr(copies, method)(by_copy)
            except (Exception, SystemExit) as error:
                reply = _portable(error)
            pipe.send(reply)


def _portable(error: BaseException) -> BaseException:
    """The error as the parent can raise it, with its traceback as a note."""
    where = "".join(traceback.format_exception(error))
    try:
        twin: BaseException = pickle.loads(pickle.dumps(error))
    except Exception:
        twin = RuntimeError()
    if (type(twin), str(twin)) != (type(error), str(error)):
        twin = RuntimeError(f"{type(error).__name__}: {error}")
    twin.add_note(f"\nIn the process that stepped this copy:\n{where}")
    return twin


def _die_with(parent: int) -> None:
    """An environment that hangs would never see the end of the pipe."""
    while os.getppid() == parent:
        time.sleep(_WATCH_S)
    time.sleep(_WATCH_S)
    os._exit(1)


if __name__ == "__main__":
    descriptor, parent = map(int, sys.argv[1:])
    # Or the environment's own child processes would hold the pipe open after a crash.
    os.set_inheritable(descriptor, False)
    # Ctrl-C is for the parent to act on.
    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=_die_with, args=[parent], daemon=True).start()
    serve(Connection(descriptor))
