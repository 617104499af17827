"""`borrow.<agent>`: an agent that another run, or another seed, has trained."""

import functools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from agent_node.protocols import PROTOCOLS, Protocol
from env_server.games import find_game
from orchestrator.config import Flat, resolve
from orchestrator.config.sources import as_typed, flatten
from orchestrator.experiments.borrowing.trained import TrainedRun
from orchestrator.storage.paths import as_path
from orchestrator.storage.results import warn
from quidpro.arrays import State
from quidpro.errors import BadInput
from quidpro.plan import Plan
from quidpro.plugins.catalogue import locate

# Through these a protocol changes what an agent sees or does.
BEHAVIOUR_HOOKS = ("extend", "observe", "apply_mask", "act")

_BORROW_VALUE = re.compile(r"(?P<folder>.*?)(?:@(?P<shift>\+)?(?P<seed>[0-9]{1,19}))?", re.DOTALL)


@dataclass(frozen=True)
class BorrowedAgent:
    """An agent from `source` that takes the place with its number in another run."""

    agent: int
    source: TrainedRun
    # The source's seed for each seed that is played.
    seeds: list[int]

    @property
    def origin(self) -> dict[str, object]:
        return self.source.origin | {"seeds": self.seeds}

    def settings(self, plan: Plan) -> Flat:
        """The learner and protocol with which it was trained. Under another protocol it follows that."""
        theirs = self.source.plan.run.member(self.agent)
        if not self.keeps_protocol(plan):
            theirs = theirs.model_copy(update={"protocol": plan.run.member(self.agent).protocol})
        return flatten(theirs.model_dump(mode="json"))

    def state(self, plan: Plan, state: State) -> State:
        """`state` with this agent swapped in. If the protocols differ, only its learner is taken."""
        prefix = f"{self.agent}/" if self.keeps_protocol(plan) else f"{self.agent}/learner/"
        kept = {name: array for name, array in state.items() if not name.startswith(prefix)}
        return kept | self.source.state(prefix, self.seeds)

    def keeps_protocol(self, plan: Plan) -> bool:
        return self.source.plan.run.protocol.name == plan.run.protocol.name


def with_member(flat: Flat, plan: Plan, agent: int, settings: Flat) -> Flat:
    """A plan's settings, in which one agent has these for its learner and protocol."""
    if settings == flatten(plan.run.member(agent).model_dump(mode="json")):
        return flat
    others = {key: value for key, value in flat.items() if not key.startswith(f"population.{agent}.")}
    return others | flatten({f"population.{agent}": settings})


def resolve_with(flat: Flat, borrowed: Sequence[BorrowedAgent]) -> Plan:
    """`resolve`, whose refusal of a setting that an agent brought along says where that came from."""
    try:
        return resolve(flat)
    except BadInput as error:
        key, _, cause = str(error).partition(": ")
        for one in borrowed:
            if key in flat and key.startswith(prefix := f"population.{one.agent}."):
                trained = f"{key.removeprefix(prefix)}={as_typed(flat[key])}"
                raise BadInput(
                    f"agent {one.agent} of {one.source.run.path} has {trained}, but {cause}"
                ) from None
        raise


def parse_borrow(value: object) -> re.Match[str]:
    """`[DIR][@SEED | @+SHIFT]`, with the groups `folder`, `shift` and `seed`."""
    text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    if not (text and (match := _BORROW_VALUE.fullmatch(text))):
        raise BadInput("give a run folder, @SEED, or both")
    return match


def read_borrowed(sources: Flat, plan: Plan, home: TrainedRun | None) -> list[BorrowedAgent]:
    """Reads each `borrow.<agent>` but null, with `home` as the default folder. Seeds pair in order."""
    open_run = functools.cache(TrainedRun)
    seeds, borrowed = list(plan.run.all_seeds), []
    first = home.seeds.start if home else seeds[0]
    for agent, value in sources.items():
        try:
            if agent not in plan.agents:
                raise BadInput(f"the agents are numbered 0 to {plan.run.agents - 1}")
            if value is None:
                continue
            match = parse_borrow(value)
            if not (source := open_run(as_path(match["folder"])) if match["folder"] else home):
                raise BadInput(f"give a run folder before {match[0]}, or one for all agents as borrow=DIR")
            check_can_join(source.plan, plan)
        except BadInput as error:
            raise BadInput(f"borrow.{agent}: {error}") from None
        if match["seed"] and not match["shift"]:
            source_seeds = [int(match["seed"])] * len(seeds)
        else:
            indices = (seed - first + int(match["seed"] or 0) for seed in seeds)
            source_seeds = [source.seeds[index % len(source.seeds)] for index in indices]
        if source is home and match["shift"] and int(match["seed"]) and source_seeds == seeds:
            raise BadInput(
                f"borrow.{agent}={match[0]}: with seeds={len(source.seeds)}, that is the same agent again"
            )
        deviant = source.plan.run.deviants.get(int(agent))
        if deviant and source is not home and int(agent) not in plan.run.deviants:
            warn(
                f"borrow.{agent}: it was trained with deviants.{agent}={deviant}, and is honest here. "
                "If it followed a script, it has learnt no policy."
            )
        borrowed.append(BorrowedAgent(int(agent), source, source_seeds))
    return borrowed


def changes_behaviour(name: str) -> bool:
    """Whether a protocol changes what an agent sees or does, and not only what it learns from."""
    protocol = locate("protocol", name, PROTOCOLS)
    return any(getattr(protocol, hook) is not getattr(Protocol, hook) for hook in BEHAVIOUR_HOOKS)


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
        "observation shapes": plan.game.observation_shapes,
    } | _observation_settings(plan)


def _observation_settings(plan: Plan) -> dict[str, str]:
    game = plan.run.game
    keys, own = find_game(game.name).observation_keys, {f"game.{k}": v for k, v in game.options.items()}
    if unknown := [key for key in keys if key not in own]:
        raise BadInput(f"game={game.name}: observation_keys has {unknown[0]!r}; choose from {', '.join(own)}")
    # An empty list says no more than null does.
    return {key: as_typed(None if own[key] == [] else own[key]) for key in keys}


def check_policy_fits(trained: Plan, played: Plan) -> None:
    offered = _policy_requirements(played)
    for name, before in _policy_requirements(trained).items():
        if before != (now := offered[name]):
            raise BadInput(f"the policy was trained with {name} {before}, and cannot play with {now}")


def check_can_join(source: Plan, joined: Plan) -> None:
    check_policy_fits(source, joined)
    names = (source.run.protocol.name, joined.run.protocol.name)
    for name in names if names[0] != names[1] else ():
        if changes_behaviour(name):
            raise BadInput(
                f"an agent of protocol={names[0]} cannot join a run of protocol={names[1]}, "
                f"since {name} changes what an agent sees or does"
            )
