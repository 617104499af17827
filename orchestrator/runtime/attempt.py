"""The orchestrator's side of one attempt: from a checkpoint to the last epoch, or to the first failure."""

import copy
import secrets
import time
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

import numpy as np
import safetensors.numpy

from orchestrator.runtime.aggregate import join_reports
from orchestrator.runtime.link_counts import join_sockets
from orchestrator.runtime.placement import Shard
from orchestrator.runtime.validation import BadReply, check_report, read_state
from orchestrator.runtime.worker_pool import WorkerPool
from orchestrator.storage.checkpoints import Checkpoint
from orchestrator.storage.epoch import Epoch
from orchestrator.storage.run_folder import RunFolder
from quidpro.plan import ENV, Plan
from quidpro.settings.transport import BrokerAddress
from quidpro.v1 import control_pb2 as pb
from quidpro.wire.credentials import FEATURES

# How far workers may play ahead of the last epoch that all have reported. They keep their state for
# each epoch in between, so a checkpoint can be taken at any moment and they need not stop for it.
MAX_EPOCHS_AHEAD = 6


class Attempt:
    def __init__(self, plan: Plan, pool: WorkerPool, folder: RunFolder, start: Checkpoint) -> None:
        self._plan, self._pool, self._folder, self._start = plan, pool, folder, start
        self.totals = copy.deepcopy(start.totals)
        self.saved_epoch = start.totals.epoch

    async def set_up(self, access: Mapping[str, str]) -> None:
        """Brings every worker to where it waits for its first epoch."""
        await self._pool.start()
        await self.link(await self.assign(access))

    async def assign(self, access: Mapping[str, str]) -> dict[str, pb.Ready]:
        """Gives each worker its roles and their state. Returns the replies."""
        self._conditions = self._conditions_with(access)
        attempt = secrets.token_hex(12)
        for worker, shard in self._pool.shards.items():
            state = {
                name: array[shard.seeds]
                for name, array in self._start.state.items()
                if name.split("/")[0] in shard.roles
            }
            assignment = pb.Assignment(
                plan=self._plan_for(worker),
                roles=shard.roles,
                first_seed=self._plan.run.seed + shard.seeds.start,
                seeds=shard.size,
                epoch=self.totals.epoch,
                state=safetensors.numpy.save(state) if state else b"",
                attempt=attempt,
                access=access,
            )
            self._pool.send(worker, assignment=assignment)
        return await self._pool.receive_all("ready")

    async def link(self, ready: Mapping[str, pb.Ready]) -> None:
        for worker, introductions in _introductions(self._plan, ready).items():
            self._pool.send(worker, introductions=introductions)
        await self._pool.receive_all("linked")

    async def play(self) -> AsyncIterator[Epoch]:
        """Yields each epoch, once it is in the folder and in the totals."""
        run, totals = self._plan.run, self.totals
        began, until = time.monotonic() - totals.train_seconds, 0
        while totals.epoch < run.epochs:
            if until - totals.epoch <= MAX_EPOCHS_AHEAD // 2 and until < run.epochs:
                until = totals.epoch + MAX_EPOCHS_AHEAD
                self._pool.broadcast(advance=pb.Advance(settled=totals.epoch, until=until))
            reports = self._read(await self._pool.receive_all("report"), check_report, totals.epoch + 1)
            epoch = join_reports(reports, self._pool.shards, self._plan)
            totals.train_seconds = time.monotonic() - began
            self._folder.record(epoch)
            totals.add(epoch, self._conditions)
            yield epoch

    async def save(self, *, despite_failures: bool = False) -> None:
        """Takes a checkpoint of the last finished epoch. The workers play on meanwhile."""
        totals, began = self.totals, time.monotonic()
        self._pool.broadcast(save=pb.Save(epoch=totals.epoch))
        saved = await self._pool.receive_all("saved", despite_failures=despite_failures)
        shares = self._read(saved, read_state, totals.epoch).values()
        names = dict.fromkeys(name for share in shares for name in share)
        state = {name: np.concatenate([share[name] for share in shares if name in share]) for name in names}
        totals.count_sockets(self._start.totals, join_sockets(saved, self._pool.shards))
        self._folder.save(Checkpoint(totals, state))
        self.saved_epoch = totals.epoch
        totals.checkpoint_seconds += time.monotonic() - began

    def _conditions_with(self, access: Mapping[str, str]) -> dict[str, Any]:
        """What times, bytes and rounding depend on, as it turned out rather than as it was set."""
        run = self._plan.run
        tls = BrokerAddress.parse(access["url"]).tls if run.transport == "mqtt" else self._pool.tls
        return {
            "launcher": run.launcher,
            "transport": run.transport,
            "tls": None if run.transport == "memory" else tls,
            "blas": sorted(set().union(*self._pool.blas.values())),
        }

    def _plan_for(self, worker: str) -> str:
        """Only the server finds out whether the game needs a feature, so it is told who lacks which."""
        shards, features = self._pool.shards, self._pool.features
        if ENV not in shards[worker].roles or not features[worker]:
            return self._plan.model_dump_json(exclude={"lacking"})
        others = {role: features[name] for name, shard in shards.items() for role in shard.roles}
        others |= dict.fromkeys(shards[worker].roles, features[worker])
        lacking = {name: tuple(role for role in others if name not in others[role]) for name in FEATURES}
        return self._plan.model_copy(update={"lacking": lacking}).model_dump_json()

    def _read[T](
        self, replies: Mapping[str, Any], read: Callable[[Any, int, Shard], T], epoch: int
    ) -> dict[str, T]:
        contents = {}
        for worker, reply in replies.items():
            try:
                contents[worker] = read(reply, epoch, self._pool.shards[worker])
            except BadReply as error:
                raise self._pool.refuse(worker, str(error)) from None
        return contents


def _introductions(plan: Plan, ready: Mapping[str, pb.Ready]) -> dict[str, pb.Introductions]:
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
