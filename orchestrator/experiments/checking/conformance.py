"""Takes a foreign agent through the states of the wire protocol, up to the first rule that it breaks."""

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from agent_node.protocols import Protocol, find_protocol
from orchestrator.config import resolve
from orchestrator.config.resolve import with_defaults
from orchestrator.config.sources import Flat
from orchestrator.experiments.checking import rules
from orchestrator.experiments.checking.agent_launcher import AgentLauncher
from orchestrator.experiments.checking.checks import SHORT_RUN, CheckFailed, CheckResult, compare_figures
from orchestrator.experiments.checking.dry_run import LoggedFigures
from orchestrator.experiments.checking.feature_game import FeatureAttempt
from orchestrator.experiments.checking.rules import RULES, RuleBroken
from orchestrator.runtime.attempt import Attempt
from orchestrator.runtime.event_loop import run_blocking
from orchestrator.runtime.placement import place_roles
from orchestrator.runtime.preflight import check_machine
from orchestrator.runtime.watchers.exporter import Exporter
from orchestrator.runtime.worker_pool import Symptom, WorkerFailure, WorkerPool
from orchestrator.storage.checkpoints import Checkpoint
from orchestrator.storage.epoch import Epoch
from orchestrator.storage.run_folder import RunFolder
from orchestrator.storage.totals import Totals
from quidpro.errors import BadInput
from quidpro.plan import ENV, Plan
from quidpro.settings.run import TraceSettings
from quidpro.v1 import control_pb2 as pb
from quidpro.v1.play_pb2_grpc import LinkServiceStub
from quidpro.wire import channels
from quidpro.wire.codec import MAX_FRAME_BYTES
from quidpro.wire.credentials import ABSENCES, MASKS, TRANSFERS, heartbeat_s

_DEFAULTS = SHORT_RUN | {"protocol": "mate", "timeout_s": 5, "control.wait_s": 10}
_SHORT_COIN = {"game": "coin", "agents": 3, "game.steps": 9}
_FIXED: Flat = {"transport": "grpc", "launcher": "manual", "control.host": None}
# One fewer than the rule asks for in `timeout_s`, so that a busy machine fails no agent.
_HEARTBEATS = 3
_HEAD_START_S = 0.2
_POLL_S = 0.02


class AgentChecks:
    def __init__(self, command: str, settings: Flat) -> None:
        """Raises `BadInput` for a command or settings that cannot be used."""
        self.plan = _short_plan(settings)
        self._launcher = AgentLauncher(self.plan, command)
        self.role, self._timeout_s = self._launcher.role, self.plan.run.timeout_s

    def run(self, show: Callable[[CheckResult], None]) -> str | None:
        """Shows each rule once it is settled, and returns the problem if there is one.

        Raises `RunFailed` for a fault that is not the agent's.
        """
        self._show = show
        with tempfile.TemporaryDirectory() as path:
            self._folder = RunFolder(Path(path), self.plan.run)
            self._folder.create()
            try:
                run_blocking(self._check())
            except RuleBroken as broken:
                lines = self._launcher.last_output()
                output = "\n  ".join(["Its output ends:", *lines]) if lines else "It printed nothing."
                rule = f"it broke the rule `{broken.rule}` (docs/reference/wire-protocol.md#rules)"
                self._settle(broken.rule, problem := f"{rule}:\n{broken.how}\n{output}")
                return problem
            finally:
                # A second Ctrl-C does not wait for the launcher to close.
                self._launcher.kill_agent()
                self._folder.metrics.close()
        return None

    async def _check(self) -> None:
        shards, page = place_roles(self.plan), Exporter(self.plan).page
        self._pool = WorkerPool(self._launcher, shards, self._folder.logs, print, page)
        async with self._pool:
            figures = await self._play_a_run()
            await self._break_a_link()
            await self._recover(figures)
            for feature in (MASKS, ABSENCES):
                await self._use(feature)
            if self.plan.transfers:
                self._settle(TRANSFERS)
            else:
                # These come with a protocol, and the agent may know only the one that the user chose.
                self._settle(TRANSFERS, skipped="this protocol has none")
        if self._launcher.exit_code is None:
            raise RuleBroken("exit", f"role {self.role} was dismissed, and ran on until it was killed")
        self._settle("exit")

    async def _play_a_run(self) -> LoggedFigures:
        """Takes a checkpoint halfway, and returns the figures of the epochs after it."""
        attempt = Attempt(self.plan, self._pool, self._folder, self._folder.reopen(print))
        async with self._testing("hello"):
            await self._pool.start()
        if self.plan.transfers and TRANSFERS not in self._pool.features[self.role]:
            raise RuleBroken(TRANSFERS, f"the protocol needs {TRANSFERS!r}, which its Hello does not list")
        async with self._testing("ready"):
            ready = await attempt.assign({})
            rules.check_address(ready[self.role].address)
        await self._link(attempt, ready)
        figures: LoggedFigures = {}
        async with self._blaming("epochs"):
            async for epoch in attempt.play():
                figures |= self._read(epoch)
                if epoch.number == self.plan.run.epochs // 2:
                    # The agent plays on meanwhile, so the Save names an epoch that is not its latest.
                    await self._hear_heartbeats()
                    async with self._blaming("save"):
                        await attempt.save()
                    figures.clear()
        for rule in ("epochs", "actions", "rounds", "slots", "reports", "traffic", "heartbeats", "save"):
            self._settle(rule)
        return figures

    async def _link(self, attempt: Attempt, ready: dict[str, pb.Ready]) -> None:
        """A call with a wrong key comes first, since an agent may refuse any second call from a role."""
        caller, address = self.plan.agents[-1], ready[self.role].address
        admitted = RuleBroken("link-keys", f"role {self.role} did not end a call that had a wrong key")
        credentials = self._launcher.credentials[caller]
        async with channels.dial(credentials, self.role, address, MAX_FRAME_BYTES) as channel:
            call = LinkServiceStub(channel).Open(metadata=channels.identify(caller, "wrong"))
            answer = asyncio.create_task(call.initial_metadata())
            await asyncio.wait([answer], timeout=_HEAD_START_S)
            try:
                async with self._testing("links"):
                    await attempt.link(ready)
            except RuleBroken:
                if answer.done() and not call.done():
                    raise admitted from None
                raise
            if not await self._wait_for(call.done):
                raise admitted
        self._settle("link-keys")

    async def _hear_heartbeats(self) -> None:
        pool, due = self._pool, self._pool.heartbeats(self.role) + _HEARTBEATS
        heard = await self._wait_for(lambda: bool(pool.failures) or pool.heartbeats(self.role) >= due)
        if pool.failures:
            raise pool.failures[0]
        if not heard:
            count = pool.heartbeats(self.role) - due + _HEARTBEATS
            raise RuleBroken(
                "heartbeats", f"{count} came in timeout_s={self._timeout_s:g}, while it was idle"
            )

    async def _break_a_link(self) -> None:
        def own_failures() -> list[WorkerFailure]:
            return [one for one in self._pool.failures if self.role in (one.lost, one.reporter)]

        async with self._testing("rejoin"):
            await self._pool.start()
        async with self._blaming("restore"):
            attempt = Attempt(self.plan, self._pool, self._folder, self._checkpoint())
            await attempt.link(await attempt.assign({}))
        self._launcher.kill_own(ENV)
        await self._wait_for(lambda: ENV in self._pool.lost)
        self._pool.broadcast(advance=pb.Advance(settled=attempt.saved_epoch, until=self.plan.run.epochs))
        if not await self._wait_for(own_failures):
            raise RuleBroken("failure", f"role env was killed, and no Failure came in {self._timeout_s:g} s")
        await self._gather_failures()
        if (worst := max(own_failures(), key=lambda one: one.symptom)).symptom > Symptom.LINK_LOST:
            raise RuleBroken(
                "failure", f"role env was killed, and {rules.explain_failure(worst, self._pool)}"
            )
        self._settle("failure")

    async def _recover(self, expected: LoggedFigures) -> None:
        found = await self._replay(
            "restore", Attempt(self.plan, self._pool, self._folder, self._checkpoint())
        )
        advice = "Save all that you carry over an epoch, and draw random numbers by seed and epoch."
        try:
            compare_figures(expected, found, "after a recovery", advice)
        except CheckFailed as difference:
            self._settle("repeatability", warning=str(difference))
        else:
            self._settle("repeatability")

    async def _use(self, feature: str) -> None:
        if feature not in self._pool.features[self.role]:
            self._settle(feature, skipped="not in its Hello")
        elif feature == MASKS and self.plan.game.continuous:
            self._settle(feature, skipped="continuous actions have none")
        else:
            attempt = FeatureAttempt(self.plan, self._pool, self._folder, self._checkpoint())
            attempt.feature = feature
            await self._replay(feature, attempt)

    async def _replay(self, rule: str, attempt: Attempt) -> LoggedFigures:
        """The agent has played these epochs before, so whatever fails now breaks the rule under test."""
        async with self._blaming("rejoin"):
            await self._pool.start()
        async with self._testing(rule):
            await attempt.link(await attempt.assign({}))
            try:
                return {key: row async for epoch in attempt.play() for key, row in self._read(epoch).items()}
            except RuleBroken as broken:
                raise RuleBroken(rule, broken.how) from None

    def _read(self, epoch: Epoch) -> LoggedFigures:
        rules.check_slots(epoch, self.role, self.plan)
        rules.check_traffic(epoch, self.role)
        return {(epoch.number, name): values for name, values in epoch.figures.items()}

    def _checkpoint(self) -> Checkpoint:
        return self._folder.rewind(Totals(), print)

    @contextlib.asynccontextmanager
    async def _testing(self, rule: str) -> AsyncIterator[None]:
        async with self._blaming(rule):
            yield
        self._settle(rule)

    @contextlib.asynccontextmanager
    async def _blaming(self, rule: str) -> AsyncIterator[None]:
        try:
            yield
        except WorkerFailure:
            await self._gather_failures()
            raise rules.blame(self._pool, self.role, rule) from None

    async def _gather_failures(self) -> None:
        """Roles give up on a round as much as a beat apart, and the first may not name the agent."""
        await asyncio.sleep(1.5 * heartbeat_s(self._timeout_s))

    async def _wait_for(self, condition: Callable[[], object]) -> bool:
        """Whether it came to hold within `timeout_s`."""
        for _ in range(round(self._timeout_s / _POLL_S)):
            if condition():
                return True
            await asyncio.sleep(_POLL_S)
        return False

    def _settle(self, rule: str, problem: str | None = None, **remarks: str) -> None:
        self._show(CheckResult(f"{rule:<15}{RULES[rule]}", problem, **remarks))


def _short_plan(settings: Flat) -> Plan:
    if fixed := [key for key in settings if settings[key] != _FIXED.get(key, settings[key])]:
        raise BadInput(f"{fixed[0]}: an agent is checked over gRPC, on this machine; leave this key out")
    given = _DEFAULTS | ({} if "game" in settings else _SHORT_COIN) | settings | _FIXED
    protocol = find_protocol(with_defaults(given)["protocol"])
    chosen = any("learner" in key.split(".") for key in settings)
    # The other agents need not learn, unless the protocol brings its own learner.
    if protocol.default_learner == Protocol.default_learner and not chosen:
        given["learner"] = "random"
    plan = resolve(given)
    if plan.run.epochs < 2:
        raise BadInput("epochs: the check needs two or more, to take a checkpoint between them")
    check_machine(plan, None)
    return plan.with_run(trace=TraceSettings(epochs=str(plan.run.epochs), episodes="all"))
