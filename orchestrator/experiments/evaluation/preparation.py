"""Builds an evaluation's plan and first state from a trained run and the user's changes."""

from dataclasses import dataclass
from pathlib import Path

from orchestrator.config import Flat, resolve
from orchestrator.config.idle import refuse_idle
from orchestrator.config.keys import below
from orchestrator.config.sources import flatten
from orchestrator.experiments.borrowing.agents import (
    BorrowedAgent,
    check_policy_fits,
    read_borrowed,
    resolve_with,
    with_member,
)
from orchestrator.experiments.borrowing.trained import TrainedRun
from orchestrator.storage.run_folder import RunFolder
from quidpro.arrays import State
from quidpro.errors import BadInput
from quidpro.plan import ENV, Plan

EPOCHS = 10

# These settings define the trained agents, so an evaluation cannot change them.
_FIXED = (
    "agents", "protocol", "learner", "profile", "population", "history", "learn", "frozen", "selfish",
    "prior_epochs", "trained_for",
)  # fmt: skip
_DEVICE = "learner.device"


@dataclass(frozen=True)
class Evaluation:
    plan: Plan
    state: State
    trained: TrainedRun
    borrowed: list[BorrowedAgent]

    def initialise(self, folder: RunFolder) -> None:
        """Gives a new run folder the trained agents, as its first checkpoint."""
        borrowed = {one.agent: one.origin for one in self.borrowed}
        folder.start_from(self.state, "eval.json", self.trained.origin | {"borrowed": borrowed})


def prepare(source: Path | TrainedRun, given: Flat) -> Evaluation:
    """Raises `BadInput` for changes that cannot be played. It writes no file."""
    for key in given:
        if key == "game" or (key.split(".")[0] in _FIXED and key != _DEVICE):
            raise BadInput(
                f"{key}: an evaluation plays the agents as they were trained; "
                "for others, use borrow.<agent>=DIR"
            )
    if "borrow" in given:
        raise BadInput("borrow: say which agent to replace, as in borrow.0=DIR")
    trained = source if isinstance(source, TrainedRun) else TrainedRun(source)
    changes = {key: value for key, value in given.items() if not key.startswith("borrow.")}
    flat = trained.inherited() | {"epochs": EPOCHS, "learn": False, "trained_for": trained.epoch}
    if flat.get("game.truncate") is False and below(given, "game"):
        # This game's length was measured by playing it, so with other settings it is measured again.
        del flat["game.truncate"], flat["game.steps"]
    flat |= ({"seeds": 1} if "seed" in given else {}) | changes
    flat = {key: value for key, value in flat.items() if not (key.startswith("deviants.") and value is None)}
    plan = resolve(flat)
    refuse_idle(changes, plan.run)
    check_policy_fits(trained.plan, plan)

    state = trained.state("", list(plan.run.all_seeds))
    borrowed = read_borrowed(below(given, "borrow"), plan, trained)
    for one in borrowed:
        state, flat = one.state(plan, state), with_member(flat, plan, one.agent, one.settings(plan))
    flat |= _own_stages(plan, trained, borrowed)
    if _DEVICE in given:
        flat |= {key: given[_DEVICE] for key in flat if key.endswith(_DEVICE)}
    return Evaluation(
        resolve_with(flat, borrowed) if borrowed or _DEVICE in given else plan, state, trained, borrowed
    )


def _own_stages(plan: Plan, trained: TrainedRun, borrowed: list[BorrowedAgent]) -> Flat:
    """Holds each role's schedules where its own training ended, if that is not the same for all runs."""
    usual = {role: trained.stage(role) for role in plan.links if role != ENV}
    stages = usual | {str(one.agent): one.source.stage(str(one.agent)) for one in borrowed}
    return {} if stages == usual else flatten({"frozen": "all", "prior_epochs": stages})
