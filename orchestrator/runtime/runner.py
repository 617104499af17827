"""Takes a run from its last checkpoint to its last epoch, in as many attempts as that needs."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Mapping, Sequence

from orchestrator.launchers.base import LaunchContext
from orchestrator.runtime.attempt import Attempt
from orchestrator.runtime.code_changes import CodeChanges
from orchestrator.runtime.diagnosis import diagnose
from orchestrator.runtime.placement import Shard
from orchestrator.runtime.watchers import Watcher
from orchestrator.runtime.worker_pool import Symptom, WorkerFailure, WorkerPool
from orchestrator.storage.checkpoints import Checkpoint
from orchestrator.storage.results import Run
from orchestrator.storage.run_folder import RunFolder
from quidpro.errors import RunFailed
from quidpro.plan import Plan

# A last checkpoint that takes longer than this is explained to the user.
_BRIEF_S = 2


class Runner:
    def __init__(
        self,
        plan: Plan,
        shards: Mapping[str, Shard],
        folder: RunFolder,
        watchers: Sequence[Watcher],
        access: Mapping[str, str],
        context: LaunchContext,
    ) -> None:
        """`access` is what the transport needs in order to connect, such as a broker's login."""
        self._plan, self._folder, self._watchers, self._access = plan, folder, watchers, access
        self._pool = WorkerPool(plan, shards, folder.logs, self._notify, context)
        self._startup_seconds: float | None = None
        self._findings: list[str] = []

    async def conduct(self, began: float) -> None:
        """`began` is when the user asked, on the monotonic clock."""
        sources = CodeChanges()
        edited = sources.edited(self._plan, self._folder.path)
        self._begin(self._folder.reopen(self._notify))
        epochs = self._plan.run.epochs
        if self._attempt.totals.epoch == epochs and self._folder.is_done(epochs):
            self._notify(f"The run has finished its {epochs} epochs; a larger `epochs` extends it.")
            return
        self._note_edit(edited)
        self._folder.write_settings()
        try:
            self._summarise("running")
            sources.record(self._plan, self._folder.path)
            if self._attempt.totals.epoch < epochs:
                async with self._pool:
                    await self._attempt_until_done(began)
            self._findings = await asyncio.to_thread(self._diagnose)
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

    async def _attempt_until_done(self, began: float) -> None:
        for recovery in itertools.count(1):
            try:
                await self._attempt.assemble(self._access)
                self._startup_seconds = self._startup_seconds or time.monotonic() - began
                await self._train()
                return
            except WorkerFailure as failure:
                if failure.symptom is Symptom.RAISED or recovery > self._plan.run.recoveries:
                    await self._save_before_stopping()
                    raise RunFailed(self._verdict(failure)) from None
                self._recover(failure, recovery)
            except (Exception, SystemExit, asyncio.CancelledError):
                await self._save_before_stopping()
                raise

    async def _train(self) -> None:
        run, attempt = self._plan.run, self._attempt
        self._summarise("running")
        for watcher in self._watchers:
            watcher.start(attempt.totals)
        saved_at = time.monotonic()
        async for epoch in attempt.play():
            for watcher in self._watchers:
                watcher.epoch(epoch, attempt.totals)
            if time.monotonic() - saved_at >= run.checkpoint_s or epoch.number == run.epochs:
                await attempt.save()
                self._summarise("running")
                saved_at = time.monotonic()

    async def _save_before_stopping(self) -> None:
        """Keeps the finished epochs of a run that is about to stop, if all workers can still answer."""
        epoch = self._attempt.totals.epoch
        if epoch == self._attempt.saved_epoch or self._pool.lost:
            return
        excuse = f"Waiting for a busy role to save epoch {epoch}. Ctrl-C stops without it."
        timer = asyncio.get_running_loop().call_later(_BRIEF_S, self._notify, excuse)
        try:
            await self._attempt.save(despite_failures=True)
        except WorkerFailure as failure:
            self._notify(f"Could not save epoch {epoch}: {failure.cause}")
        finally:
            timer.cancel()

    def _recover(self, failure: WorkerFailure, recovery: int) -> None:
        reached = self._attempt.totals
        self._begin(self._folder.rewind(reached, self._notify))
        totals = self._attempt.totals
        totals.recoveries.append({"cause": failure.cause, "epoch": reached.epoch, "back_to": totals.epoch})
        self._summarise("running")
        self._notify(
            f"{failure.cause}. Going back from epoch {reached.epoch} to {totals.epoch} "
            f"(recovery {recovery} of {self._plan.run.recoveries})."
        )

    def _verdict(self, failure: WorkerFailure) -> str:
        spent = (
            ""
            if failure.symptom is Symptom.RAISED
            else f", with recoveries={self._plan.run.recoveries} used up"
        )
        stopped = f"It stopped after epoch {self._attempt.totals.epoch}{spent}."
        return f"{failure.cause}\n\n{stopped} {self._resume_hint()}"

    def _resume_hint(self) -> str:
        return f"`quidpro resume {self._folder.path}` goes on from epoch {self._attempt.saved_epoch}."

    def _begin(self, start: Checkpoint) -> None:
        self._attempt = Attempt(self._plan, self._pool, self._folder, start)

    def _summarise(self, status: str, cause: str | None = None) -> None:
        self._folder.summarise(
            self._attempt.totals,
            status=status,
            cause=cause,
            warnings=self._warnings(),
            startup_seconds=self._startup_seconds,
            roles=self._pool.processes,
        )

    def _notify(self, text: str) -> None:
        for watcher in self._watchers:
            watcher.notice(text)
