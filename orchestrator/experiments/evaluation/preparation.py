"""Builds an evaluation's plan and first state from a trained run and the user's changes."""

import json
from dataclasses import dataclass
from pathlib import Path

from orchestrator.config import Flat, resolve
from orchestrator.config.idle import refuse_idle
from orchestrator.config.keys import below
from orchestrator.experiments.evaluation.cross_play import BorrowedAgent, check_policy_fits, read_borrowed
from orchestrator.experiments.evaluation.trained import TrainedRun
from orchestrator.storage.checkpoints import Checkpoint
from orchestrator.storage.files import write_atomically
from orchestrator.storage.run_folder import RunFolder
from quidpro.arrays import State
from quidpro.errors import BadInput
from quidpro.plan import Plan
from quidpro.settings.hosting import HostingSettings

EPOCHS = 10

# These settings define the trained agents, so an evaluation cannot change them.
_FIXED = ("agents", "protocol", "learner", "profile", "population", "history", "learn", "trained_for")
_DEVICE = "learner.device"
# These belong to the training run, and could clash with it (over a port, say) if it is still going.
_NOT_INHERITED = (*HostingSettings.model_fields, "trace", "tensorboard")


@dataclass(frozen=True)
class Evaluation:
    plan: Plan
    state: State
    trained: TrainedRun
    borrowed: list[BorrowedAgent]

    def initialise(self, folder: RunFolder) -> None:
        """Gives a new run folder the trained agents, as its first checkpoint."""
        borrowed = {one.agent: _origin(one.source) | {"seeds": one.seeds} for one in self.borrowed}
        origins = json.dumps(_origin(self.trained) | {"borrowed": borrowed}, indent=2)
        (folder.path / "metrics.csv").touch()
        folder.save(Checkpoint(state=self.state))
        write_atomically(folder.path / "eval.json", f"{origins}\n".encode())


def prepare(folder: Path, given: Flat) -> Evaluation:
    """Raises `BadInput` for changes that cannot be played. It writes no file."""
    for key in given:
        if key == "game" or (key.split(".")[0] in _FIXED and key != _DEVICE):
            raise BadInput(
                f"{key}: an evaluation plays the agents as they were trained; "
                "for others, use borrow.<agent>=DIR"
            )
    if "borrow" in given:
        raise BadInput("borrow: say which agent to replace, as in borrow.0=DIR")
    trained = TrainedRun(folder)
    changes = {key: value for key, value in given.items() if not key.startswith("borrow.")}
    flat = _inherited(trained)
    if flat.get("game.truncate") is False and below(given, "game"):
        # This game's length was measured by playing it, so with other settings it is measured again.
        del flat["game.truncate"], flat["game.steps"]
    flat |= ({"seeds": 1} if "seed" in given else {}) | changes
    flat = {key: value for key, value in flat.items() if not (key.startswith("deviants.") and value is None)}
    plan = resolve(flat)
    refuse_idle(changes, plan.run)
    check_policy_fits(trained.plan, plan)

    seeds = list(plan.run.all_seeds)
    state, borrowed = trained.state("", seeds), read_borrowed(below(given, "borrow"), trained, seeds)
    for one in borrowed:
        state = one.state(trained, state)
        if own := one.settings(trained):
            replaced = f"population.{one.agent}."
            flat = {key: value for key, value in flat.items() if not key.startswith(replaced)} | own
    if _DEVICE in given:
        flat |= {key: given[_DEVICE] for key in flat if key.endswith(_DEVICE)}
    return Evaluation(resolve(flat) if borrowed or _DEVICE in given else plan, state, trained, borrowed)


def _inherited(trained: TrainedRun) -> Flat:
    flat = {key: value for key, value in trained.config.items() if key.split(".")[0] not in _NOT_INHERITED}
    # An evaluation counts epochs from 1 again. A partition or outage that was in force when training
    # ended lasts throughout, and any other is dropped.
    network = trained.plan.run.network
    for name, cut in (("partition", network.partition), ("outage", network.outage)):
        agents = (cut.agents or "all") if cut.is_active(trained.epoch) else None
        flat |= {f"network.{name}.agents": agents, f"network.{name}.epochs": None}
    return flat | {"epochs": EPOCHS, "learn": False, "trained_for": trained.epoch}


def _origin(trained: TrainedRun) -> dict[str, object]:
    return {"run": str(trained.run.path.resolve()), "epoch": trained.epoch}
