"""The promises that a plugin must keep, each with the advice for one that does not."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from agent_node.learners import LEARNERS, Learner, is_separable
from agent_node.protocols import PROTOCOLS, Protocol, find_protocol
from env_server.games import GAMES
from orchestrator.config import resolve
from orchestrator.config.sources import Flat
from orchestrator.experiments.checking.dry_run import Record, dry_run
from orchestrator.runtime.event_loop import run_blocking
from orchestrator.runtime.runner import Runner
from orchestrator.storage.epoch import is_count
from orchestrator.storage.results import Run
from orchestrator.worker.deadlines import RoleFailed
from quidpro.errors import BadFrame, BadInput, LinkLost, RunFailed
from quidpro.plan import Plan
from quidpro.plugins.catalogue import locate
from quidpro.plugins.checks import BadPlugin
from quidpro.plugins.loading import describe

# No two axes have the same length, so that one cannot pass for another.
SHORT_RUN = {"epochs": 4, "seeds": 2, "episodes": 5, "transport": "memory", "timeout_s": 10}
SHORT_COIN = {"game": "coin", "agents": 4, "game.steps": 24}


class Broken(Exception):
    """What a trial found."""


class Skipped(Exception):
    """Why a trial cannot be held."""


@dataclass(frozen=True)
class Verdict:
    promise: str
    problem: str | None
    # Why the promise was not tested, if it was not.
    skipped: str | None = None


def part_of(name: str) -> str:
    """Whether a name stands for a game, a protocol or a learner."""
    for part, entries in (("game", GAMES), ("protocol", PROTOCOLS), ("learner", LEARNERS)):
        if name in entries:
            return part
    plugin = locate("plugin", name, GAMES | PROTOCOLS | LEARNERS)
    for part, base in (("protocol", Protocol), ("learner", Learner)):
        if isinstance(plugin, type) and issubclass(plugin, base):
            return part
    if hasattr(plugin, "shape") or hasattr(plugin, "act"):
        raise BadInput(f"{name} is not a subclass of agent_node.Protocol or agent_node.Learner")
    return "game"


class Checks:
    def __init__(self, part: str, name: str, settings: Flat) -> None:
        """Raises `BadInput` for a plugin that a run would refuse."""
        if settings.get("transport", "memory") != "memory":
            raise BadInput("transport: a check chooses its own transports; leave this key out")
        surroundings = {} if part == "game" or "game" in settings else SHORT_COIN
        # MATE asks a learner for its values, and uses a game's neighbourhoods.
        self._given = SHORT_RUN | surroundings | {"protocol": "mate"} | settings | {part: name}
        self._part, self.plan = part, resolve(self._given)

    def __iter__(self) -> Iterator[Verdict]:
        """Stops at the first broken promise, since the later trials would only repeat it."""
        for promise, trial in self._trials():
            try:
                trial()
            except Skipped as reason:
                yield Verdict(promise, None, str(reason))
                continue
            except (Broken, RunFailed, RoleFailed, BadPlugin) as error:
                yield Verdict(promise, _explain(error))
                return
            yield Verdict(promise, None)

    def _trials(self) -> Iterator[tuple[str, Callable[[], None]]]:
        run = self.plan.run
        yield "plays, and returns the right shapes", self._plays
        yield "repeats itself", self._repeats
        yield "goes on unchanged from a checkpoint", self._resumes
        yield "keeps the seeds apart", self._separates
        if self._part == "protocol":
            if find_protocol(run.protocol.name).windowed:
                yield "gives the same results at any window", self._windows
            yield "survives lost messages", self._survives_loss
        yield "gives the same results in separate processes, over gRPC", self._travels

    def _plays(self) -> None:
        self._first = dry_run(self.plan)

    def _repeats(self) -> None:
        source = (
            "the seed that reset() is given" if self._part == "game" else "self.seat.dice(purpose, epoch)"
        )
        _compare(
            self._first,
            dry_run(self.plan),
            "in a second run",
            f"Draw all randomness from {source}, and keep nothing in globals or class attributes.",
        )

    def _resumes(self) -> None:
        advice = "Return all that carries over an epoch from state(), and take it back in restore()."
        if self._part == "game":
            advice = "A game must keep nothing from one reset() to the next."
        _compare(
            self._first, dry_run(self.plan, max(1, self.plan.run.epochs // 2)), "after a restore", advice
        )

    def _separates(self) -> None:
        run = self.plan.run
        if not is_separable(run.learner.name):
            raise Skipped(f"the Settings of learner={run.learner.name} do not say `separable = True`")
        _compare(
            {key: values[:, -1:] for key, values in self._first.items()},
            dry_run(self._with({"seed": run.seed + run.seeds - 1, "seeds": 1})),
            "when its seed runs alone",
            "Seeds are separate experiments: never sum, average or draw across the seed axis.",
        )

    def _windows(self) -> None:
        for window in (1, 7, "episode"):
            if window != self.plan.run.network.window:
                _compare(
                    self._first,
                    dry_run(self._with({"network.window": window})),
                    f"with network.window={window}",
                    "shape() must treat each row of the step axis in turn, and act() cannot use what shape() "
                    "heard. Otherwise set windowed = False.",
                )

    def _survives_loss(self) -> None:
        dry_run(self._with({"network.loss": 0.5}))

    def _travels(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            metrics = Run(
                run_blocking(Runner(self._with({"transport": "grpc", "timeout_s": 60}), Path(folder)).run())
            ).metrics
        expected, found = {}, {}
        for (epoch, name), values in self._first.items():
            if name in metrics:
                defined = np.ma.masked_invalid(values)
                joined = defined.sum(axis=0) if is_count(name) else defined.mean(axis=0)
                expected[epoch, name] = joined.filled(np.nan)
                found[epoch, name] = metrics.loc[metrics["epoch"] == epoch, name].to_numpy(float)
        advice = "Agents share no memory: whatever one learns of another must come through self.peers."
        _compare(expected, found, "over gRPC", advice)

    def _with(self, changes: Flat) -> Plan:
        return resolve(self._given | changes)


def _compare(expected: Record, found: Record, when: str, advice: str) -> None:
    """Allows for rounding, which may depend on shapes and on the number of threads."""
    for (epoch, name), values in expected.items():
        other = found.get((epoch, name))
        if other is None or other.shape != values.shape:
            raise Broken(f"{name} is not logged alike in epoch {epoch} {when}. {advice}")
        if (apart := ~np.isclose(values, other, rtol=1e-4, atol=1e-4, equal_nan=True)).any():
            change = f"{values[apart][0]:.6g}, but {other[apart][0]:.6g}"
            raise Broken(f"in epoch {epoch}, {name} is {change} {when}. {advice}")


def _explain(error: Exception) -> str:
    if not (isinstance(error, RoleFailed) and (cause := error.__cause__)):
        return str(error)
    if isinstance(cause, BadFrame | LinkLost):
        return f"{error}: {cause}. All agents must hold the same rounds, in the same order and of one shape."
    return f"{error}: {cause if isinstance(cause, BadPlugin) else describe(cause)}"
