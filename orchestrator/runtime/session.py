"""One command's work on one run: everything that must be held open while the conductor runs."""

import asyncio
import contextlib
import functools
import sys
import threading
import time
from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path
from typing import TypeVar

from orchestrator.launchers import find_launcher
from orchestrator.launchers.base import LaunchContext
from orchestrator.launchers.brokers.access import broker_access
from orchestrator.runtime.placement import place_roles
from orchestrator.runtime.preflight import check_machine
from orchestrator.runtime.runner import Runner
from orchestrator.runtime.watchers import Watcher
from orchestrator.runtime.watchers.exporter import Exporter
from orchestrator.runtime.watchers.tensorboard import TensorBoardLog
from orchestrator.storage.locking import cannot_write, fresh_path, hold, refuse_if_used
from orchestrator.storage.run_folder import RunFolder
from quidpro.plan import Plan

T = TypeVar("T")
# Puts trained agents into a new run folder.
Fill = Callable[[RunFolder], None]


async def conduct(
    plan: Plan,
    out: Path | None,
    watchers: Sequence[Watcher] = (),
    *,
    resuming: bool = False,
    fill: Fill | None = None,
    cores: int | None = None,
) -> Path:
    """Runs a plan into a folder, by default a new one under `runs/`. `cores` bounds `transport=memory`."""
    began = time.monotonic()
    check_machine(plan, cores)
    async with contextlib.AsyncExitStack() as held:
        shards = place_roles(plan, cores)
        endpoint = await asyncio.to_thread(find_launcher(plan.run.launcher).survey, plan, len(shards))
        watchers = [*watchers, held.enter_context(TensorBoardLog(plan))]
        exporter = Exporter(plan)
        page = held.enter_context(exporter.page)
        path = out or fresh_path(plan.run)
        held.enter_context(hold(path))
        if not resuming:
            refuse_if_used(path)
        folder = RunFolder(path, plan.run)
        held.callback(folder.metrics.close)
        for watcher in watchers:
            watcher.opened(path, page.url)
        try:
            folder.lay_out()
            if fill:
                fill(folder)
            if endpoint.broker:
                access = endpoint.broker.access
            else:
                access = await held.enter_async_context(broker_access(plan.run, folder.logs))
            runner = Runner(
                plan, shards, folder, [exporter, *watchers], access, LaunchContext(endpoint, page)
            )
            await runner.conduct(began)
        except OSError as error:
            raise cannot_write(path, error) from error
        finally:
            if not isinstance(sys.exception(), asyncio.CancelledError):
                await page.await_last_scrape(functools.partial(_tell, watchers))
    return path


def _tell(watchers: Sequence[Watcher], text: str) -> None:
    for watcher in watchers:
        watcher.notice(text)


def wait_for(job: Coroutine[None, None, T]) -> T:
    """Runs a coroutine on a thread of its own, since the caller's may have a loop, as a notebook does.

    The first Ctrl-C cancels it and lets it tidy up. A second one does not wait.
    """
    # Not uvloop: it starts a command by a full fork, and gRPC's fork handlers can abort the child.
    loop = asyncio.new_event_loop()
    task = loop.create_task(job)
    finished = threading.Event()

    def turn_loop() -> None:
        # A SystemExit, such as rich's on a closed pipe, passes the loop by. The task holds it too.
        with contextlib.suppress(SystemExit), asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(asyncio.wait([task]))
        finished.set()

    def await_finish() -> None:
        # In short waits: a signal that the kernel gives to another thread does not wake this one.
        while not finished.wait(0.1):
            pass

    threading.Thread(target=turn_loop, daemon=True).start()
    try:
        await_finish()
    except KeyboardInterrupt:
        if not task.done():
            loop.call_soon_threadsafe(task.cancel)
        await_finish()
        raise
    return task.result()
