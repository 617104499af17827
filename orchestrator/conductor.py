"""Takes a run from its last checkpoint to its last epoch."""

import asyncio
import contextlib
import secrets
import time
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import safetensors.numpy

from orchestrator.casting import Part
from orchestrator.crew import Crew, Evidence, Trouble
from orchestrator.folder.checkpoints import Checkpoint
from orchestrator.folder.run_folder import RunFolder
from orchestrator.ledger import Ledger
from orchestrator.watchers import Watcher
from quidpro.errors import RunFailed
from quidpro.plan import Plan
from quidpro.v1 import control_pb2 as pb

# How far workers may play ahead of the last epoch that all have reported. They keep their state for
# each epoch in between, so a checkpoint can be taken at any moment and they need not stop for it.
LEAD = 6


class Conductor:
    def __init__(
        self,
        plan: Plan,
        parts: Mapping[str, Part],
        folder: RunFolder,
        watchers: Sequence[Watcher],
        access: Mapping[str, str],
    ) -> None:
        """`access` is what the transport needs in order to connect, such as a broker's login."""
        self._plan, self._parts, self._folder, self._watchers = plan, parts, folder, watchers
        self._access = access
        self._crew = Crew(plan, parts, folder.logs, self._notify)
        self._recoveries: list[dict[str, object]] = []
        self._startup_seconds: float | None = None
        self._ledger: Ledger
        self._earlier_socket_bytes: Counter[tuple[str, str]]

    async def conduct(self, began: float) -> None:
        """`began` is when the user asked, on the monotonic clock."""
        self._began = began
        self._rewind()
        status, cause = "failed", None
        try:
            self._summarise("running")
            if self._totals.epoch < self._plan.run.epochs:
                async with self._crew:
                    await self._attempt_until_done()
            status = "done"
        except asyncio.CancelledError:
            status = "interrupted"
            raise
        except Exception as error:
            cause = str(error)
            raise
        finally:
            self._summarise(status, cause)

    async def _attempt_until_done(self) -> None:
        while True:
            try:
                return await self._attempt()
            except asyncio.CancelledError:
                await self._salvage()
                raise
            except Trouble as trouble:
                if trouble.evidence is Evidence.RAISED or len(self._recoveries) >= self._plan.run.recoveries:
                    if not trouble.lost:
                        await self._salvage()
                    raise RunFailed(trouble.cause) from None
                self._recover(trouble)

    async def _attempt(self) -> None:
        await self._assemble()
        self._began_training = time.monotonic() - self._totals.train_seconds
        self._startup_seconds = self._startup_seconds or time.monotonic() - self._began
        for watcher in self._watchers:
            watcher.start(self._totals)
        run, until, saved_at = self._plan.run, 0, time.monotonic()
        while self._ledger.settled < run.epochs:
            if until - self._ledger.settled <= LEAD // 2 and until < run.epochs:
                until = self._ledger.settled + LEAD
                self._crew.order_all(advance=pb.Advance(settled=self._ledger.settled, until=until))
            if not self._settle():
                await self._hear()
            elif time.monotonic() - saved_at >= run.checkpoint_s or self._ledger.settled == run.epochs:
                await self._save()
                self._summarise("running")
                saved_at = time.monotonic()

    async def _assemble(self) -> None:
        """Brings every worker to where it waits for its first epoch."""
        await self._crew.muster()
        plan, attempt = self._plan.model_dump_json(), secrets.token_hex(12)
        for worker, part in self._parts.items():
            state = {
                name: array[part.seeds]
                for name, array in self._checkpoint.state.items()
                if name.split("/")[0] in part.roles
            }
            assignment = pb.Assignment(
                plan=plan,
                roles=part.roles,
                first_seed=self._plan.run.seed + part.seeds.start,
                seeds=part.seeds.stop - part.seeds.start,
                epoch=self._totals.epoch,
                state=safetensors.numpy.save(state) if state else b"",
                attempt=attempt,
                access=self._access,
            )
            self._crew.order(worker, assignment=assignment)
        ready = await self._crew.hear_all("ready")
        for worker, introductions in _introduce(self._plan, ready).items():
            self._crew.order(worker, introductions=introductions)
        await self._crew.hear_all("linked")

    async def _hear(self) -> tuple[str, pb.News]:
        worker, news = await self._crew.hear()
        if news.HasField("report"):
            self._ledger.add(worker, news.report)
        return worker, news

    def _settle(self) -> bool:
        """Records the next epoch, if every worker has reported it."""
        if (epoch := self._ledger.settle()) is None:
            return False
        self._totals.train_seconds = time.monotonic() - self._began_training
        self._folder.record(epoch)
        self._totals.add(epoch)
        for watcher in self._watchers:
            watcher.epoch(epoch, self._totals)
        return True

    async def _save(self) -> None:
        epoch = self._totals.epoch
        self._crew.order_all(save=pb.Save(epoch=epoch))
        saved: dict[str, pb.Saved] = {}
        while len(saved) < len(self._parts):
            worker, news = await self._hear()
            if news.HasField("saved") and news.saved.epoch == epoch:
                saved[worker] = news.saved
        shares = [
            safetensors.numpy.load(saved[worker].state) for worker in self._parts if saved[worker].state
        ]
        names = dict.fromkeys(name for share in shares for name in share)
        state = {name: np.concatenate([share[name] for share in shares if name in share]) for name in names}
        self._totals.socket_bytes = self._earlier_socket_bytes + Counter(
            {(worker, end): sent for worker in saved for end, sent in saved[worker].socket_bytes.items()}
        )
        self._folder.metrics.sync()
        self._folder.checkpoints.save(Checkpoint(self._totals, state))
        self._saved_epoch = epoch

    async def _salvage(self) -> None:
        """Keeps the finished epochs of a run that is about to stop, if all workers can still answer."""
        with contextlib.suppress(Trouble):
            if self._totals.epoch > self._saved_epoch:
                await self._save()

    def _recover(self, trouble: Trouble) -> None:
        reached = self._totals
        self._crew.regroup()
        self._rewind()
        self._totals.write_off(reached)
        self._recoveries.append(
            {"cause": trouble.cause, "epoch": reached.epoch, "back_to": self._totals.epoch}
        )
        self._notify(
            f"{trouble.cause}. Going back to epoch {self._totals.epoch} "
            f"(recovery {len(self._recoveries)} of {self._plan.run.recoveries})."
        )

    def _rewind(self) -> None:
        checkpoint = self._folder.checkpoints.latest(self._notify)
        self._checkpoint, self._totals = checkpoint, checkpoint.totals
        self._saved_epoch, self._earlier_socket_bytes = self._totals.epoch, self._totals.socket_bytes
        self._folder.metrics.rewind(self._totals.epoch)
        self._ledger = Ledger(self._parts, self._plan.run.seeds, self._totals.epoch)

    def _summarise(self, status: str, cause: str | None = None) -> None:
        self._folder.summarise(
            self._totals,
            status=status,
            cause=cause,
            startup_seconds=self._startup_seconds,
            roles=self._crew.processes,
            recoveries=self._recoveries,
        )

    def _notify(self, text: str) -> None:
        for watcher in self._watchers:
            watcher.notice(text)


def _introduce(plan: Plan, ready: Mapping[str, pb.Ready]) -> dict[str, pb.Introductions]:
    """A fresh key for every link between workers. The later of its roles calls the earlier."""
    introductions = {worker: pb.Introductions() for worker in ready}
    met: set[str] = set()
    for caller in filter(ready.__contains__, plan.links):
        for callee in filter(met.__contains__, plan.links[caller]):
            key = secrets.token_urlsafe()
            introductions[caller].links.add(peer=callee, key=key, address=ready[callee].address)
            introductions[callee].links.add(peer=caller, key=key)
        met.add(caller)
    return introductions
