"""Runs the orchestrator's coroutines from ordinary, blocking code."""

import asyncio
import contextlib
import threading
from collections.abc import Coroutine


def run_blocking[T](job: Coroutine[None, None, T]) -> T:
    """Runs a coroutine on a thread of its own, since the caller's may have a loop, as a notebook does.

    The first Ctrl-C cancels it and lets it tidy up. A second one does not wait.
    """
    # Not uvloop: it starts a command by a full fork, and gRPC's fork handlers can abort the child.
    loop = asyncio.new_event_loop()
    task = loop.create_task(job)
    finished = threading.Event()

    def run_loop() -> None:
        # A SystemExit, such as rich's on a closed pipe, escapes the loop. `task.result` raises it again.
        with contextlib.suppress(SystemExit), asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(asyncio.wait([task]))
        finished.set()

    def await_finish() -> None:
        # In short waits: a signal that the kernel gives to another thread does not wake this one.
        while not finished.wait(0.1):
            pass

    threading.Thread(target=run_loop, daemon=True).start()
    try:
        await_finish()
    except KeyboardInterrupt:
        if not task.done():
            loop.call_soon_threadsafe(task.cancel)
        await_finish()
        raise
    return task.result()
