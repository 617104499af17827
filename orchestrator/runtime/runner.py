"""`Runner` owns one run, from the checks before it starts to its final summary."""

import asyncio
import contextlib
import itertools
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from orchestrator.launchers import find_launcher
from orchestrator.launchers.brokers.access import broker_for
from orchestrator.runtime.attempt import Attempt
from orchestrator.runtime.code_changes import CodeChanges
from orchestrator.runtime.diagnosis import diagnose
from orchestrator.runtime.epoch_hook import EpochHook, EpochResult, call_hook
from orchestrator.runtime.placement import place_roles, with_game_cores
from orchestrator.runtime.preflight import check_machine
from orchestrator.runtime.watchers import Watcher
from orchestrator.runtime.watchers.exporter import Exporter
from orchestrator.runtime.worker_pool import Symptom, WorkerFailure, WorkerPool
from orchestrator.storage.checkpoints import Checkpoint
from orchestrator.storage.locking import cannot_write, fresh_path, lock_folder, refuse_if_used
from orchestrator.storage.results import Run
from orchestrator.storage.run_folder import Initialiser, RunFolder
from orchestrator.storage.summary import is_done, read_summary
from quidpro.errors import RunFailed, StopRun
from quidpro.plan import Plan

# A last checkpoint that takes longer than this is explained to the user.
_SLOW_SAVE_S = 2


class Runner:
    def __init__(
        self,
        plan: Plan,
        out: Path | None,
        watchers: Sequence[Watcher] = (),
        *,
        resuming: bool = False,
        initialise: Initialiser | None = None,
        cores: int | None = None,
        on_epoch: EpochHook | None = None,
    ) -> None:
        """`out` defaults to a new folder under `runs/`, into which `initialise` may put trained agents.

        `cores` bounds the workers of `transport=memory`, and the processes of a slow environment.
        """
        self._plan, self._out, self._watchers = plan, out, list(watchers)
        self._resuming, self._initialise, self._cores = resuming, initialise, cores
        self._on_epoch = on_epoch
        self._began = time.monotonic()
        self._startup_seconds: float | None = None
        self._findings: list[str] = []

    async def run(self) -> Path:
        """Returns the run folder. Raises `BadInput` before anything starts, and `RunFailed` afterwards."""
        plan = self._plan
        check_machine(plan, self._cores)
        shards = place_roles(plan, self._cores)
        launcher = await asyncio.to_thread(find_launcher(plan.run.launcher), plan, len(shards))
        self._launcher = launcher
        async with contextlib.AsyncExitStack() as stack:
            exporter = Exporter(plan)
            page = stack.enter_context(exporter.page)
            self._watchers.insert(0, exporter)
            folder = self._folder = self._lock_folder(stack)
            if plan.run.tensorboard:
                from orchestrator.runtime.watchers.tensorboard import TensorBoardLog

                self._watchers.append(log := TensorBoardLog(folder.path))
                stack.callback(log.writer.close)
            for watcher in self._watchers:
                watcher.opened(folder.path, launcher.shown_metrics_url(page.url))
            try:
                folder.create(plan.typed)
                if self._initialise and not folder.checkpoints.newest_first():
                    self._initialise(folder)
                self._broker = launcher.broker or broker_for(plan.run, folder.logs)
                stack.callback(self._broker.close)
                self._pool = WorkerPool(launcher, shards, folder.logs, self._notify, page)
                await self._run_from_checkpoint()
            except OSError as error:
                raise cannot_write(folder.path, error) from error
            finally:
                if not isinstance(sys.exception(), asyncio.CancelledError):
                    await page.await_last_scrape(self._notify)
        return folder.path

    def _lock_folder(self, stack: contextlib.AsyncExitStack) -> RunFolder:
        path = self._out or fresh_path(self._plan.run)
        stack.enter_context(lock_folder(path))
        if not self._resuming:
            refuse_if_used(path)
        folder = RunFolder(path, self._plan.run)
        stack.callback(folder.metrics.close)
        return folder

    async def _run_from_checkpoint(self) -> None:
        """However it ends, summary.json says so."""
        code, path, epochs = CodeChanges(), self._folder.path, self._plan.run.epochs
        edited = code.edited(self._plan, path)
        self._new_attempt(self._folder.reopen(self._notify))
        if self._attempt.totals.epoch == epochs and is_done(read_summary(path), epochs):
            self._notify(f"The run has finished its {epochs} epochs; a larger `epochs` extends it.")
            return
        self._note_edit(edited)
        self._folder.write_settings()
        try:
            self._summarise("running")
            code.record(self._plan, path)
            if self._attempt.totals.epoch < epochs:
                async with self._pool:
                    await self._train_with_recovery()
            self._findings = await asyncio.to_thread(self._diagnose)
        except StopRun:
            self._summarise("stopped")
            return
        except BaseException as error:
            # On a full disk this fails too, and must not hide the cause.
            with contextlib.suppress(OSError):
                if isinstance(error, asyncio.CancelledError | SystemExit):
                    self._summarise("interrupted")
                    self._notify(self._resume_hint())
                else:
                    self._summarise("failed", str(error))
            raise
        self._summarise("done")

    def _note_edit(self, files: list[str]) -> None:
        totals = self._attempt.totals
        if files and totals.epoch:
            totals.edits.append({"files": files, "epoch": totals.epoch})
            self._notify(f"{', '.join(files)} has changed. The run goes on with the edited code.")

    def _diagnose(self) -> list[str]:
        self._folder.metrics.sync()
        return diagnose(self._plan, Run(self._folder.path).metrics)

    def _warnings(self) -> list[str]:
        return self._findings + [
            f"{', '.join(edit['files'])} was edited, and the epochs after {edit['epoch']} ran the new code."
            for edit in self._attempt.totals.edits
        ]

    async def _train_with_recovery(self) -> None:
        for recovery in itertools.count(1):
            try:
                await self._attempt.set_up(await self._broker.access())
                self._startup_seconds = self._startup_seconds or time.monotonic() - self._began
                await self._train()
                return
            except WorkerFailure as reported:
                # Workers know only that the broker does not answer, which is final if it is not ours.
                loss = self._broker.loss()
                failure = WorkerFailure(Symptom.EXITED, loss) if loss else reported
                if failure.symptom is Symptom.RAISED or recovery > self._plan.run.recoveries:
                    await self._save_before_stopping()
                    raise RunFailed(self._failure_message(failure)) from None
                self._recover(failure, recovery)
            except Exception, SystemExit, asyncio.CancelledError:
                await self._save_before_stopping()
                raise

    async def _train(self) -> None:
        run, attempt = self._plan.run, self._attempt
        self._summarise("running")
        for watcher in self._watchers:
            watcher.start(attempt.totals)
        saved_at, readable = time.monotonic(), Run(self._folder.path)
        async for epoch in attempt.play():
            for watcher in self._watchers:
                watcher.epoch(epoch, attempt.totals)
            if time.monotonic() - saved_at >= run.checkpoint_s or epoch.number == run.epochs:
                await attempt.save()
                for watcher in self._watchers:
                    watcher.saved(attempt.totals)
                self._summarise("running")
                saved_at = time.monotonic()
            if self._on_epoch:
                result = EpochResult(readable, epoch.number, run.all_seeds, epoch.figures)
                try:
                    await call_hook(self._on_epoch, result)
                except StopRun:
                    if epoch.number < run.epochs:
                        raise

    async def _save_before_stopping(self) -> None:
        """Keeps the finished epochs of a run that is about to stop, if all workers can still answer."""
        epoch = self._attempt.totals.epoch
        if epoch == self._attempt.saved_epoch or self._pool.lost:
            return
        notice = f"Waiting for a busy role to save epoch {epoch}. Ctrl-C stops without it."
        timer = asyncio.get_running_loop().call_later(_SLOW_SAVE_S, self._notify, notice)
        try:
            await self._attempt.save(despite_failures=True)
        except WorkerFailure as failure:
            self._notify(f"Could not save epoch {epoch}: {failure.cause}")
        finally:
            timer.cancel()

    def _recover(self, failure: WorkerFailure, recovery: int) -> None:
        reached = self._attempt.totals
        self._new_attempt(self._folder.rewind(reached, self._notify))
        totals = self._attempt.totals
        totals.recoveries.append({"cause": failure.cause, "epoch": reached.epoch, "back_to": totals.epoch})
        self._summarise("running")
        self._notify(
            f"{failure.cause}. Going back from epoch {reached.epoch} to {totals.epoch} "
            f"(recovery {recovery} of {self._plan.run.recoveries})."
        )

    def _failure_message(self, failure: WorkerFailure) -> str:
        recoveries = self._plan.run.recoveries
        spent = "" if failure.symptom is Symptom.RAISED else f", with recoveries={recoveries} used up"
        stopped = f"It stopped after epoch {self._attempt.totals.epoch}{spent}."
        return f"{failure.cause}\n\n{stopped} {self._resume_hint()}"

    def _resume_hint(self) -> str:
        command = self._launcher.shown_command(f"resume {self._folder.path}")
        return f"`{command}` goes on from epoch {self._attempt.saved_epoch}."

    def _new_attempt(self, start: Checkpoint) -> None:
        self._attempt = Attempt(with_game_cores(self._plan, self._cores), self._pool, self._folder, start)

    def _summarise(self, status: str, cause: str | None = None) -> None:
        self._folder.summarise(
            self._attempt.totals,
            status=status,
            cause=cause,
            warnings=self._warnings(),
            counted_episodes=self._plan.counted_episodes,
            startup_seconds=self._startup_seconds,
            roles=self._pool.processes,
        )

    def _notify(self, text: str) -> None:
        for watcher in self._watchers:
            watcher.notice(text)
