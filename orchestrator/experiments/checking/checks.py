"""The checks that a plugin must pass, each with advice for a plugin that fails it."""

import inspect
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from agent_node.learners import LEARNERS, Learner, is_separable
from agent_node.networks.settings import NETWORKS
from agent_node.protocols import PROTOCOLS, Protocol, find_protocol
from env_server.games import GAMES
from orchestrator.config import resolve
from orchestrator.config.idle import refuse_idle
from orchestrator.config.sources import Flat
from orchestrator.experiments.checking.dry_run import LoggedFigures, dry_run
from orchestrator.runtime.event_loop import run_blocking
from orchestrator.runtime.runner import Runner
from orchestrator.storage.epoch import is_count
from orchestrator.storage.results import Run
from orchestrator.worker.deadlines import RoleFailed
from quidpro.errors import BadFrame, BadInput, LinkLost, RunFailed
from quidpro.plan import Plan
from quidpro.plugins.catalogue import locate
from quidpro.plugins.checks import BadPlugin
from quidpro.plugins.loading import describe, is_gymnasium_id

# No two axes have the same length, so that a plugin which mixes up two axes fails.
SHORT_RUN = {"epochs": 4, "seeds": 2, "episodes": 5, "transport": "memory", "timeout_s": 10}
# The game in which a protocol or learner is checked, unless the user names one.
SHORT_COIN = {"game": "coin", "agents": 4, "game.steps": 24}
NETWORK = "network"


class CheckFailed(Exception):
    """The plugin failed a check. The message says how, and what to do."""


class CheckSkipped(Exception):
    """A check does not apply to the plugin. The message says why."""


@dataclass(frozen=True)
class CheckResult:
    description: str
    problem: str | None
    # Why the check was skipped, if it was.
    skipped: str | None = None
    # What is amiss, if the check passed all the same.
    warning: str | None = None


def plugin_kind(name: str) -> str:
    """Whether a name stands for a game, a protocol, a learner or a network."""
    for kind, entries in (
        ("game", GAMES),
        ("protocol", PROTOCOLS),
        ("learner", LEARNERS),
        (NETWORK, NETWORKS),
    ):
        if name in entries:
            return kind
    if is_gymnasium_id(name):
        return "game"
    plugin = locate("plugin", name, GAMES | PROTOCOLS | LEARNERS)
    for kind, base in (("protocol", Protocol), ("learner", Learner)):
        if isinstance(plugin, type) and issubclass(plugin, base):
            return kind
    if hasattr(plugin, "shape") or hasattr(plugin, "act"):
        raise BadInput(f"{name} is not a subclass of quidpro.Protocol or quidpro.Learner")
    # A game's factory is given its settings by name, and a network's a shape and a number of outputs.
    parameters = list(inspect.signature(plugin).parameters) if callable(plugin) else []
    is_module = any(base.__module__.startswith("torch.") for base in getattr(plugin, "__mro__", ()))
    return NETWORK if is_module or parameters[:1] == ["shape"] or "outputs" in parameters[1:2] else "game"


class PluginChecks:
    def __init__(self, kind: str, name: str, settings: Flat) -> None:
        """Raises `BadInput` for a plugin that a run would refuse."""
        if settings.get("transport", "memory") != "memory":
            raise BadInput("transport: a check chooses its own transports; leave this key out")
        game = {} if kind == "game" or "game" in settings else SHORT_COIN
        # MATE exercises the most: it asks a learner for its values, and uses a game's neighbourhoods.
        self._given = (
            SHORT_RUN
            | game
            | {"protocol": "mate"}
            | settings
            | {"learner.network" if kind == NETWORK else kind: name}
        )
        self._kind, self.plan = kind, resolve(self._given)
        refuse_idle(settings, self.plan.run)

    def __iter__(self) -> Iterator[CheckResult]:
        """Stops at the first failure, since the later checks would only repeat it."""
        for description, check in self._checks():
            try:
                check()
            except CheckSkipped as reason:
                yield CheckResult(description, None, str(reason))
                continue
            except (CheckFailed, RunFailed, RoleFailed, BadPlugin) as error:
                yield CheckResult(description, _explain(error))
                return
            yield CheckResult(description, None)

    def _checks(self) -> Iterator[tuple[str, Callable[[], None]]]:
        run = self.plan.run
        yield "plays, and returns the right shapes", self._plays
        yield "repeats itself", self._repeats
        yield "goes on unchanged from a checkpoint", self._resumes
        yield "keeps the seeds apart", self._keeps_seeds_apart
        if self._kind == "protocol":
            if find_protocol(run.protocol.name).windowed:
                yield "gives the same results at any window", self._ignores_window
            yield "survives lost messages", self._survives_loss
        yield "gives the same results in separate processes, over gRPC", self._matches_over_grpc

    def _plays(self) -> None:
        self._reference = dry_run(self.plan)

    def _repeats(self) -> None:
        sources = {"game": "the seed that reset() is given", NETWORK: "torch's global generator"}
        source = sources.get(self._kind, "self.seat.dice(purpose, epoch)")
        compare_figures(
            self._reference,
            dry_run(self.plan),
            "in a second run",
            f"Draw all randomness from {source}, and keep nothing in globals or class attributes.",
        )

    def _resumes(self) -> None:
        advice = "Return all that carries over an epoch from state(), and take it back in restore()."
        if self._kind == "game":
            advice = "A game must keep nothing from one reset() to the next."
        compare_figures(
            self._reference, dry_run(self.plan, max(1, self.plan.run.epochs // 2)), "after a restore", advice
        )

    def _keeps_seeds_apart(self) -> None:
        run = self.plan.run
        if not is_separable(run.learner.name):
            raise CheckSkipped(f"the Settings of learner={run.learner.name} do not say `separable = True`")
        compare_figures(
            {key: values[:, -1:] for key, values in self._reference.items()},
            dry_run(self._plan_with({"seed": run.seed + run.seeds - 1, "seeds": 1})),
            "when its seed runs alone",
            "Seeds are separate experiments: never sum, average or draw across the seed axis.",
        )

    def _ignores_window(self) -> None:
        for window in (1, 7, "episode"):
            if window != self.plan.run.network.window:
                compare_figures(
                    self._reference,
                    dry_run(self._plan_with({"network.window": window})),
                    f"with network.window={window}",
                    "shape() must treat each row of the step axis in turn, and act() cannot use what shape() "
                    "heard. Otherwise set windowed = False.",
                )

    def _survives_loss(self) -> None:
        dry_run(self._plan_with({"network.loss": 0.5}))

    def _matches_over_grpc(self) -> None:
        plan = self._plan_with({"transport": "grpc", "timeout_s": 60})
        with tempfile.TemporaryDirectory() as folder:
            metrics = Run(run_blocking(Runner(plan, Path(folder)).run())).metrics
        expected, found = {}, {}
        for (epoch, name), values in self._reference.items():
            if name in metrics:
                defined = np.ma.masked_invalid(values)
                joined = defined.sum(axis=0) if is_count(name) else defined.mean(axis=0)
                expected[epoch, name] = joined.filled(np.nan)
                found[epoch, name] = metrics.loc[metrics["epoch"] == epoch, name].to_numpy(float)
        advice = "Agents share no memory: whatever one learns of another must come through self.peers."
        compare_figures(expected, found, "over gRPC", advice)

    def _plan_with(self, changes: Flat) -> Plan:
        return resolve(self._given | changes)


def compare_figures(expected: LoggedFigures, found: LoggedFigures, when: str, advice: str) -> None:
    """Allows for rounding, which may depend on shapes and on the number of threads."""
    for (epoch, name), values in expected.items():
        other = found.get((epoch, name))
        if other is None or other.shape != values.shape:
            raise CheckFailed(f"{name} is missing or has another shape in epoch {epoch} {when}. {advice}")
        if (differs := ~np.isclose(values, other, rtol=1e-4, atol=1e-4, equal_nan=True)).any():
            change = f"{values[differs][0]:.6g}, but {other[differs][0]:.6g}"
            raise CheckFailed(f"in epoch {epoch}, {name} is {change} {when}. {advice}")


def _explain(error: Exception) -> str:
    if not (isinstance(error, RoleFailed) and (cause := error.__cause__)):
        return str(error)
    if isinstance(cause, BadFrame | LinkLost):
        return f"{error}: {cause}. All agents must hold the same rounds, in the same order and of one shape."
    return f"{error}: {cause if isinstance(cause, BadPlugin) else describe(cause)}"
