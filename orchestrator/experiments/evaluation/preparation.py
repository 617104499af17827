"""From a trained run and a user's changes to the plan and the state that an evaluation starts from."""

import json
from dataclasses import dataclass
from pathlib import Path

from orchestrator.config import Flat, resolve
from orchestrator.config.idle import refuse_idle
from orchestrator.config.keys import below
from orchestrator.experiments.evaluation.cross_play import CrossPlay, check_terms, read_cross_play
from orchestrator.experiments.evaluation.trained import Trained
from orchestrator.storage.checkpoints import Checkpoint
from orchestrator.storage.files import write_atomically
from orchestrator.storage.run_folder import RunFolder
from quidpro.arrays import State
from quidpro.errors import BadInput
from quidpro.plan import Plan
from quidpro.settings.hosting import HostingSettings

EPOCHS = 10

# These made the agents what they are.
_FIXED = ("agents", "protocol", "learner", "profile", "population", "history", "learn", "trained_for")
# These served the training run alone, and may clash with it while it is under way.
_NOT_INHERITED = (*HostingSettings.model_fields, "trace", "tensorboard")


@dataclass(frozen=True)
class Evaluation:
    plan: Plan
    state: State
    trained: Trained
    cross_plays: list[CrossPlay]

    def initialise(self, folder: RunFolder) -> None:
        """Gives a new run folder the trained agents, as its first checkpoint."""
        borrowed = {
            cross_play.agent: _origin(cross_play.lender) | {"seeds": cross_play.seeds}
            for cross_play in self.cross_plays
        }
        origins = json.dumps(_origin(self.trained) | {"borrowed": borrowed}, indent=2)
        (folder.path / "metrics.csv").touch()
        folder.save(Checkpoint(state=self.state))
        write_atomically(folder.path / "eval.json", f"{origins}\n".encode())


def prepare(folder: Path, given: Flat) -> Evaluation:
    """Checks everything, and writes nothing."""
    for key in given:
        if key == "game" or key.split(".")[0] in _FIXED:
            raise BadInput(
                f"{key}: an evaluation plays the agents as they were trained; "
                "for others, use borrow.<agent>=DIR"
            )
    if "borrow" in given:
        raise BadInput("borrow: say which agent to replace, as in borrow.0=DIR")
    trained = Trained(folder)
    changes = {key: value for key, value in given.items() if not key.startswith("borrow.")}
    flat = _inherited(trained)
    if flat.get("game.truncate") is False and below(given, "game"):
        # An outside game's length was found by trial, not typed, so it must be found anew.
        del flat["game.truncate"], flat["game.steps"]
    flat |= ({"seeds": 1} if "seed" in given else {}) | changes
    flat = {key: value for key, value in flat.items() if not (key.startswith("deviants.") and value is None)}
    plan = resolve(flat)
    refuse_idle(changes, plan.run)
    check_terms(trained.plan, plan)

    seeds = list(plan.run.all_seeds)
    state, cross_plays = trained.state("", seeds), read_cross_play(below(given, "borrow"), trained, seeds)
    for cross_play in cross_plays:
        state = cross_play.state(trained, state)
        if member := cross_play.settings(trained):
            replaced = f"population.{cross_play.agent}."
            flat = {key: value for key, value in flat.items() if not key.startswith(replaced)} | member
    return Evaluation(resolve(flat) if cross_plays else plan, state, trained, cross_plays)


def _inherited(trained: Trained) -> Flat:
    flat = {key: value for key, value in trained.config.items() if key.split(".")[0] not in _NOT_INHERITED}
    # An evaluation's epochs count from 1 again, so a cut stays only if it held at the end, and then for good.
    network = trained.plan.run.network
    for name, cut in (("partition", network.partition), ("outage", network.outage)):
        agents = (cut.agents or "all") if cut.holds(trained.epoch) else None
        flat |= {f"network.{name}.agents": agents, f"network.{name}.epochs": None}
    return flat | {"epochs": EPOCHS, "learn": False, "trained_for": trained.epoch}


def _origin(trained: Trained) -> dict[str, object]:
    return {"run": str(trained.run.path.resolve()), "epoch": trained.epoch}
