"""Evaluates many populations, each drawn from several trained runs."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from orchestrator.analysis.labels import differing_keys, is_experimental
from orchestrator.config import Flat, resolve
from orchestrator.config.experiment import experiment_of
from orchestrator.config.keys import is_within
from orchestrator.config.sources import as_typed, flat_settings, flatten
from orchestrator.experiments.batch import Job, fastest_window, run_jobs
from orchestrator.experiments.borrowing.agents import (
    BorrowedAgent,
    check_can_join,
    resolve_with,
    with_member,
)
from orchestrator.experiments.borrowing.trained import TrainedRun
from orchestrator.experiments.evaluation.preparation import Evaluation, prepare
from orchestrator.experiments.payoffs import check_payoff_scale, payoff_column
from orchestrator.experiments.sweeps import lock_batch_folder
from orchestrator.storage.results import Run
from orchestrator.storage.run_folder import RunFolder
from quidpro.arrays import Array
from quidpro.errors import BadInput
from quidpro.plan import Plan
from quidpro.settings.selection import selects

EVALUATIONS = "evaluations"
# An evaluation's usual ten epochs are played as one, since a step costs little more for more episodes.
_EPOCHS_IN_ONE = 10
_CHANGEABLE = ("epochs", "episodes", "seeds", "game")


class AgentSource(NamedTuple):
    """Where an agent comes from."""

    run: int
    # How many seeds after the one that is played, starting over after the last.
    shift: int = 0


class Population(NamedTuple):
    # The run that gives the network and any third party.
    host: int
    # For each seat. An agent only ever takes the seat in which it was trained.
    sources: tuple[AgentSource, ...]


class AgentPool:
    """Trained runs whose agents can play together. Only `payoffs` writes files."""

    def __init__(self, folders: dict[str, Path], given: Flat) -> None:
        """Takes each folder by its name in messages. Raises `BadInput` for runs that do not fit."""
        for key in given:
            if is_experimental(key) and not is_within(key, *_CHANGEABLE):
                raise BadInput(
                    f"{key}: the agents play as they were trained. You may set epochs, episodes, seeds, "
                    "game.*, and what changes no result."
                )
        self.names, self._runs = list(folders), [TrainedRun(path) for path in folders.values()]
        first = self._runs[0].plan
        self.agents = first.run.agents
        for name, run in zip(self.names, self._runs, strict=True):
            try:
                check_can_join(run.plan, first)
            except BadInput as error:
                raise BadInput(f"{name} cannot play with {self.names[0]}: {error}") from None
        # Protocols that differ have only changed what the agents learnt, so none is needed for playing.
        self._keeps_protocol = len({run.plan.run.protocol.name for run in self._runs}) == 1
        usual = {
            "transport": "memory",
            "epochs": 1,
            "episodes": _EPOCHS_IN_ONE * first.run.episodes,
            "seeds": min(len(run.seeds) for run in self._runs),
        }
        self._hosts = [self._as_host(run, usual | given) for run in self._runs]
        # Each run's seeds that play. They are paired in order.
        self.seeds = [host.run.all_seeds for host in self._hosts]
        self._refuse_other_games()

    def payoffs(
        self, populations: Iterable[Population], out: Path, cores: int | None, quiet: bool
    ) -> dict[Population, Array]:
        """Each one's mean payoffs as [seed, agent]. It skips evaluations that `out` already holds."""
        jobs = {population: self._job(population, out) for population in dict.fromkeys(populations)}
        with lock_batch_folder(out):
            run_jobs(list({job.path: job for job in jobs.values()}.values()), cores, quiet)
        return {population: _mean_payoffs(job) for population, job in jobs.items()}

    def _as_host(self, run: TrainedRun, given: Flat) -> Plan:
        plan = prepare(run, given).plan
        check_payoff_scale(plan)
        # Each agent brings its own of these.
        dropped = ["population", "deviants", "prior_epochs", "selfish"]
        changes: Flat = {"frozen": "all"}
        if not self._keeps_protocol:
            dropped += ["protocol", "network", "drift"]
            changes["protocol"] = "none"
        changes |= fastest_window(changes.get("protocol", plan.run.protocol.name))
        return resolve(
            {k: v for k, v in flat_settings(plan.run).items() if not is_within(k, *dropped)} | changes
        )

    def _refuse_other_games(self) -> None:
        first, *others = (host.run.game.options for host in self._hosts)
        for name, own in zip(self.names[1:], others, strict=True):
            for key in differing_keys([first, own]):
                raise BadInput(
                    f"{self.names[0]} has game.{key}={as_typed(first.get(key))}, and {name} has "
                    f"{as_typed(own.get(key))}. Say which to play with game.{key}=VALUE."
                )

    def _job(self, population: Population, out: Path) -> Job:
        host, plan = self._runs[population.host], self._hosts[population.host]
        borrowed = [
            BorrowedAgent(agent, self._runs[run], np.roll(self.seeds[run], -shift).tolist())
            for agent, (run, shift) in enumerate(population.sources)
        ]
        third_parties = plan.third_parties
        plan = self._with_agents(plan, borrowed, {role: host.stage(role) for role in third_parties})

        def initialise(folder: RunFolder) -> None:
            # Built only now, since the states of all the jobs would not fit in memory.
            state = host.state(tuple(f"{role}/" for role in third_parties), list(plan.run.all_seeds))
            for one in borrowed:
                state = one.state(plan, state)
            Evaluation(plan, state, host, borrowed).initialise(folder)

        # Named by all that decides its results, so that it never answers another question.
        question = [
            experiment_of(plan.run) | {"epochs": plan.run.epochs},
            [(one.source.checksum, one.seeds) for one in borrowed],
            [host.checksum for _ in third_parties],
        ]
        name = hashlib.sha256(json.dumps(question, sort_keys=True).encode()).hexdigest()[:16]
        label = ", ".join(self.names[run] + f"@+{shift}" * bool(shift) for run, shift in population.sources)
        return Job(label, plan, out / EVALUATIONS / name, initialise, keeps_checkpoints=False)

    def _with_agents(self, plan: Plan, borrowed: Sequence[BorrowedAgent], stages: dict[str, int]) -> Plan:
        flat, selfish = flat_settings(plan.run), []
        for one in borrowed:
            flat, trained = with_member(flat, plan, one.agent, one.settings(plan)), one.source.plan.run
            stages = stages | {str(one.agent): one.source.stage(str(one.agent))}
            if self._keeps_protocol:
                selfish += [one.agent] * selects(trained.selfish, one.agent)
                if deviant := trained.deviants.get(one.agent):
                    flat = flat | {f"deviants.{one.agent}": deviant}
        return resolve_with(flat | flatten({"prior_epochs": stages, "selfish": selfish or None}), borrowed)


def _mean_payoffs(job: Job) -> Array:
    run = job.plan.run
    logged = Run(job.path).metrics[[payoff_column(job.plan, agent) for agent in range(run.agents)]]
    return np.asarray(logged.to_numpy(float).reshape(-1, run.seeds, run.agents).mean(axis=0))
