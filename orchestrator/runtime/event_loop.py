"""Runs the orchestrator's coroutines from ordinary, blocking code."""

import asyncio
import contextlib
import contextvars
import queue
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future

# What the thread that waits in `run_blocking` is asked to call. None ends its wait.
type _Calls = queue.SimpleQueue[tuple[Callable[[], object], Future[None]] | None]
_calls = contextvars.ContextVar[_Calls]("calls")


def run_blocking[T](job: Coroutine[None, None, T]) -> T:
    """Runs a coroutine on a thread of its own, since the caller's may have a loop, as a notebook does.

    The first Ctrl-C cancels it and lets it tidy up. A second one does not wait.
    """
    calls: _Calls = queue.SimpleQueue()
    context = contextvars.copy_context()
    context.run(_calls.set, calls)
    # Not uvloop: it starts a command by a full fork, and gRPC's fork handlers can abort the child.
    loop = asyncio.new_event_loop()
    task = loop.create_task(job, context=context)
    finished = threading.Event()

    def run_loop() -> None:
        # A SystemExit, such as rich's on a closed pipe, escapes the loop. `task.result` raises it again.
        with contextlib.suppress(SystemExit), asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(asyncio.wait([task]))
        finished.set()
        calls.put(None)

    threading.Thread(target=run_loop, daemon=True).start()
    # In short waits: a signal that the kernel gives to another thread does not wake this one.
    try:
        while not finished.is_set():
            with contextlib.suppress(queue.Empty):
                if call := calls.get(timeout=0.1):
                    _answer(*call)
    except KeyboardInterrupt, SystemExit:
        if not task.done():
            loop.call_soon_threadsafe(task.cancel)
        while not finished.wait(0.1):
            pass
        raise
    return task.result()


async def on_calling_thread(function: Callable[[], object]) -> None:
    """Calls users' code on the thread that is in `run_blocking`, where it cannot hold up the loop.

    It also finds there what belongs to that thread, such as a tracker's active run or an SQLite connection.
    """
    _calls.get().put((function, done := Future[None]()))
    await asyncio.wrap_future(done)


def _answer(function: Callable[[], object], done: Future[None]) -> None:
    if done.set_running_or_notify_cancel():
        try:
            function()
        except Exception as error:
            done.set_exception(error)
        else:
            done.set_result(None)
