"""Cross-play: agents that another run, or another seed, has trained."""

import functools
import os
import re
from dataclasses import dataclass

from agent_node.protocols import PROTOCOLS, Protocol
from orchestrator.config import Flat
from orchestrator.config.sources import flatten
from orchestrator.experiments.evaluation.trained import Trained
from orchestrator.storage.paths import as_path
from quidpro.arrays import State
from quidpro.errors import BadInput
from quidpro.plan import Plan
from quidpro.plugins.catalogue import locate

_SOURCE = re.compile(r"(?P<folder>.*?)(?:@(?P<shift>\+)?(?P<seed>[0-9]{1,19}))?", re.DOTALL)


@dataclass(frozen=True)
class CrossPlay:
    agent: int
    lender: Trained
    # The lender's seed for each seed that is played.
    seeds: list[int]

    def settings(self, host: Trained) -> Flat:
        """The keys that make the host's agent the one that was trained."""
        own, lent = (trained.plan.run.member(self.agent) for trained in (host, self.lender))
        if not self._same_protocol(host):
            lent = lent.model_copy(update={"protocol": own.protocol})
        return {} if lent == own else flatten({f"population.{self.agent}": lent.model_dump(mode="json")})

    def state(self, host: Trained, state: State) -> State:
        """`state` with this agent swapped in. From another protocol, only its learner comes along."""
        prefix = f"{self.agent}/" if self._same_protocol(host) else f"{self.agent}/learner/"
        kept = {name: array for name, array in state.items() if not name.startswith(prefix)}
        return kept | self.lender.state(prefix, self.seeds)

    def _same_protocol(self, host: Trained) -> bool:
        return self.lender.plan.run.protocol.name == host.plan.run.protocol.name


def read_cross_play(borrowed: Flat, host: Trained, seeds: list[int]) -> list[CrossPlay]:
    """Reads `borrow.<agent>=[DIR][@SEED | @+SHIFT]`. Seeds are otherwise paired in order, round and round."""
    open_run = functools.cache(Trained)
    cross_plays = []
    for agent, source in borrowed.items():
        try:
            if agent not in host.plan.agents:
                raise BadInput(f"the agents are numbered 0 to {host.plan.run.agents - 1}")
            text = os.fspath(source) if isinstance(source, os.PathLike) else str(source)
            if not (text and (cross_play := _SOURCE.fullmatch(text))):
                raise BadInput("give a run folder, @SEED, or both")
            lender = open_run(as_path(cross_play["folder"])) if cross_play["folder"] else host
            _check_fit(lender.plan, host.plan)
        except BadInput as error:
            raise BadInput(f"borrow.{agent}: {error}") from None
        if cross_play["seed"] and not cross_play["shift"]:
            lent = [int(cross_play["seed"])] * len(seeds)
        else:
            places = (seed - host.seeds.start + int(cross_play["seed"] or 0) for seed in seeds)
            lent = [lender.seeds[place % len(lender.seeds)] for place in places]
        if lender is host and cross_play["shift"] and lent == seeds:
            raise BadInput(
                f"borrow.{agent}={text}: with seeds={len(host.seeds)}, that comes round to the same agent"
            )
        cross_plays.append(CrossPlay(int(agent), lender, lent))
    return cross_plays


def decides_actions(name: str) -> bool:
    """Whether a protocol has a say in what an agent sees or does, and not only in what it learns from."""
    protocol = locate("protocol", name, PROTOCOLS)
    return any(
        getattr(protocol, hook) is not getattr(Protocol, hook) for hook in ("extend", "observe", "act")
    )


def _policy_terms(plan: Plan) -> dict[str, object]:
    """What must stay as it was for a trained policy to make sense."""
    return {
        "game": plan.run.game.name,
        "agents": plan.run.agents,
        "history": plan.run.history,
        "observation sizes": plan.game.observation_sizes,
        "action counts": plan.game.action_counts,
    }


def check_terms(trained: Plan, played: Plan) -> None:
    for (name, before), now in zip(
        _policy_terms(trained).items(), _policy_terms(played).values(), strict=True
    ):
        if before != now:
            raise BadInput(f"the policy was trained with {name} {before}, and cannot play with {now}")


def _check_fit(lender: Plan, host: Plan) -> None:
    check_terms(lender, host)
    names = (lender.run.protocol.name, host.run.protocol.name)
    for name in names if names[0] != names[1] else ():
        if decides_actions(name):
            raise BadInput(
                f"an agent of protocol={names[0]} cannot join a run of protocol={names[1]}, "
                f"since {name} changes what an agent sees or does"
            )
