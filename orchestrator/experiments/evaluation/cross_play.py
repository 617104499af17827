"""Cross-play: agents that another run, or another seed, has trained."""

import functools
import os
import re
from dataclasses import dataclass

from agent_node.protocols import PROTOCOLS, Protocol
from env_server.games import GAMES
from orchestrator.config import Flat
from orchestrator.config.sources import flatten
from orchestrator.experiments.evaluation.trained import TrainedRun
from orchestrator.storage.paths import as_path
from quidpro.arrays import State
from quidpro.errors import BadInput
from quidpro.plan import Plan
from quidpro.plugins.catalogue import locate

_BORROW_VALUE = re.compile(r"(?P<folder>.*?)(?:@(?P<shift>\+)?(?P<seed>[0-9]{1,19}))?", re.DOTALL)


@dataclass(frozen=True)
class BorrowedAgent:
    """An agent from `source` that replaces the agent with its number in the evaluated run."""

    agent: int
    source: TrainedRun
    # The source's seed for each seed that is played.
    seeds: list[int]

    def settings(self, evaluated: TrainedRun) -> Flat:
        """The `population` keys that give the agent the settings with which it was trained."""
        own, theirs = (trained.plan.run.member(self.agent) for trained in (evaluated, self.source))
        if not self._same_protocol(evaluated):
            theirs = theirs.model_copy(update={"protocol": own.protocol})
        return {} if theirs == own else flatten({f"population.{self.agent}": theirs.model_dump(mode="json")})

    def state(self, evaluated: TrainedRun, state: State) -> State:
        """`state` with this agent swapped in. If the protocols differ, only its learner is taken."""
        prefix = f"{self.agent}/" if self._same_protocol(evaluated) else f"{self.agent}/learner/"
        kept = {name: array for name, array in state.items() if not name.startswith(prefix)}
        return kept | self.source.state(prefix, self.seeds)

    def _same_protocol(self, evaluated: TrainedRun) -> bool:
        return self.source.plan.run.protocol.name == evaluated.plan.run.protocol.name


def read_borrowed(sources: Flat, evaluated: TrainedRun, seeds: list[int]) -> list[BorrowedAgent]:
    """Reads `borrow.<agent>=[DIR][@SEED | @+SHIFT]`. By default seeds pair in order, wrapping around."""
    open_run = functools.cache(TrainedRun)
    borrowed = []
    for agent, value in sources.items():
        try:
            if agent not in evaluated.plan.agents:
                raise BadInput(f"the agents are numbered 0 to {evaluated.plan.run.agents - 1}")
            text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
            if not (text and (match := _BORROW_VALUE.fullmatch(text))):
                raise BadInput("give a run folder, @SEED, or both")
            source = open_run(as_path(match["folder"])) if match["folder"] else evaluated
            _check_can_join(source.plan, evaluated.plan)
        except BadInput as error:
            raise BadInput(f"borrow.{agent}: {error}") from None
        if match["seed"] and not match["shift"]:
            source_seeds = [int(match["seed"])] * len(seeds)
        else:
            indices = (seed - evaluated.seeds.start + int(match["seed"] or 0) for seed in seeds)
            source_seeds = [source.seeds[index % len(source.seeds)] for index in indices]
        if source is evaluated and match["shift"] and source_seeds == seeds:
            raise BadInput(
                f"borrow.{agent}={text}: with seeds={len(evaluated.seeds)}, that is the same agent again"
            )
        borrowed.append(BorrowedAgent(int(agent), source, source_seeds))
    return borrowed


def changes_behaviour(name: str) -> bool:
    """Whether a protocol changes what an agent sees or does, and not only what it learns from."""
    protocol = locate("protocol", name, PROTOCOLS)
    return any(
        getattr(protocol, hook) is not getattr(Protocol, hook) for hook in ("extend", "observe", "act")
    )


def _policy_requirements(plan: Plan) -> dict[str, object]:
    """What must stay as it was for a trained policy to make sense."""
    return {
        "game": plan.run.game.name,
        "agents": plan.run.agents,
        "history": plan.run.history,
        "observation sizes": plan.game.observation_sizes,
        "action counts": plan.game.action_counts,
        "actions that are": "continuous" if plan.game.continuous else "discrete",
        "pictures that are": "channels-last" if plan.game.channels_last else "channels-first",
        "game.autoscale_ranges": plan.run.game.options.get("autoscale_ranges") or [],
        # Two views of boards of different sizes can be equally large.
        "game.view": plan.run.game.options.get("view") if plan.run.game.name in GAMES else None,
    }


def check_policy_fits(trained: Plan, played: Plan) -> None:
    for name, before in _policy_requirements(trained).items():
        if before != (now := _policy_requirements(played)[name]):
            raise BadInput(f"the policy was trained with {name} {before}, and cannot play with {now}")


def _check_can_join(source: Plan, evaluated: Plan) -> None:
    check_policy_fits(source, evaluated)
    names = (source.run.protocol.name, evaluated.run.protocol.name)
    for name in names if names[0] != names[1] else ():
        if changes_behaviour(name):
            raise BadInput(
                f"an agent of protocol={names[0]} cannot join a run of protocol={names[1]}, "
                f"since {name} changes what an agent sees or does"
            )
