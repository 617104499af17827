"""One protocol on one game: its runs, and the scores that they give."""

import dataclasses
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from agent_node.protocols import PROTOCOLS
from orchestrator.analysis.benchmark.records import EXPLOIT, LOSS, LOSSY, TRAINED, Scores
from orchestrator.analysis.labels import is_experimental, label
from orchestrator.config import Flat, resolve
from orchestrator.config.idle import refuse_idle
from orchestrator.experiments.batch import Job, fastest_window
from orchestrator.experiments.benchmarking.measures import measure
from orchestrator.experiments.benchmarking.sizes import SizedGame, shortened_schedules
from orchestrator.experiments.borrowing.trained import TrainedRun
from orchestrator.experiments.exploitation.exploit import Exploitation
from orchestrator.experiments.sweeps import first_difference
from orchestrator.runtime.code_changes import CodeChanges
from orchestrator.runtime.preflight import check_machine
from orchestrator.storage.results import Run, is_run
from quidpro.errors import BadInput
from quidpro.plugins.loading import describe

_RESPONDER = 0


def folder_name(name: str) -> str:
    return re.sub(r"[^\w.,=+-]", "-", name.replace(" ", ","), flags=re.ASCII)


class Row:
    def __init__(self, game: SizedGame, choice: Flat, out: Path, *, named: bool) -> None:
        """`choice` is the protocol, with any settings of its own. It writes no file."""
        name, own = choice["protocol"], {key: value for key, value in choice.items() if key != "protocol"}
        self.scores = Scores(protocol=label(choice, own))
        self.label = f"{game.conditions.game}, {self.scores.protocol}"
        self.folder = out / folder_name(game.conditions.game) / folder_name(self.scores.protocol)
        self.is_built_in = name in PROTOCOLS
        self._game, self._settings = game, fastest_window(name) | game.settings | choice
        self._failed: Mapping[Path, str] = {}
        try:
            self._settings |= shortened_schedules(self._settings)
            self._trained = self._job(TRAINED, self._settings)
            refuse_idle(own, self._trained.plan.run)
        except BadInput as refusal:
            if own and not Row(game, {"protocol": name}, out, named=True).scores.absence:
                raise
            self.scores.absence = "cannot serve", str(refusal)
            return
        if name in game.left_out and not named and not is_run(self._trained.path):
            advice = f"it costs many times as much as the others here; to run it, add protocol={name}"
            self.scores.absence = "left out", advice
        self._refuse_other_runs()

    def stages(self) -> Iterator[list[Job]]:
        """Yields runs that must end before it goes on. `note_failures` tells it which of them failed."""
        if self.scores.absence:
            return
        if self._trained.is_done() and (self.folder / Scores.file).exists():
            self.scores = Scores.read(self.folder).model_copy(update={"absence": None, "failures": {}})
        yield [self._trained]
        if self._has_failed(TRAINED, [self._trained]):
            return
        measures, run = self.scores.measures, Run(self._trained.path)
        if "welfare" not in measures:
            measures |= {name: values.tolist() for name, values in measure(self._trained).items()}
            self.scores.warnings = run.warnings
        lossy, responses = self._plan_lossy(run), self._respond()
        jobs = next(responses, [])
        yield lossy + jobs
        if lossy and not self._has_failed(LOSSY, lossy):
            measures["lossy_welfare"] = measure(lossy[0])["welfare"].tolist()
        while jobs and not self._has_failed(EXPLOIT, jobs):
            yield (jobs := next(responses, []))

    def note_failures(self, failed: Mapping[Path, str]) -> None:
        self._failed = failed

    def _job(self, part: str, settings: Flat) -> Job:
        check_machine(plan := resolve(settings), cores=1)
        return Job(f"{self.label}, {part}", plan, self.folder / part)

    def _refuse_other_runs(self) -> None:
        plan, path = self._trained.plan, self._trained.path
        again = f"To judge it anew, delete {self.folder}, or choose another --out."
        if not is_run(path):
            if (self.folder / LOSSY).exists() or (self.folder / EXPLOIT).exists():
                raise BadInput(f"{path} is gone, but not the runs that followed it. {again}")
        elif difference := first_difference(plan, path):
            key, old, new = difference
            raise BadInput(f"{path} was trained with {key}={old}, and this asks for {key}={new}. {again}")
        elif Run(path).summary.get("epochs") and (edited := CodeChanges().edited(plan, path)):
            folders = self.folder.parents[1] / "*" / self.folder.name
            again = again if self.is_built_in else again.replace(str(self.folder), str(folders))
            raise BadInput(f"{', '.join(edited)} has changed since {path} was trained. {again}")

    def _plan_lossy(self, trained: Run) -> list[Job]:
        measures = self.scores.measures
        if "lossy_welfare" in measures:
            return []
        if not trained.metrics.filter(["messages"]).any(axis=None):
            # With no message to lose, the run would be the same.
            measures["lossy_welfare"] = measures["welfare"]
            return []
        try:
            return [self._job(LOSSY, self._settings | {"network.loss": LOSS})]
        except BadInput as refusal:
            self.scores.failures[LOSSY] = str(refusal)
            return []

    def _respond(self) -> Iterator[list[Job]]:
        if "gain" in self.scores.measures:
            return
        conditions = self._game.conditions
        given = {key: value for key, value in self._settings.items() if not is_experimental(key)}
        given["epochs"] = conditions.response_epochs
        try:
            trained, out = TrainedRun(self._trained.path), self.folder / EXPLOIT
            exploitation = Exploitation(trained, [_RESPONDER], given, conditions.judging_epochs, out)
            for jobs in exploitation.stages():
                yield [dataclasses.replace(job, label=f"{self.label}, {job.label}") for job in jobs]
        except Exception as error:
            # A user's hook for exact gains runs in this process, and must not end the other rows.
            self.scores.failures[EXPLOIT] = str(error) if isinstance(error, BadInput) else describe(error)
            return
        self.scores.measures["gain"], self.scores.exact = (
            exploitation.gains["gain"].tolist(),
            exploitation.exact,
        )

    def _has_failed(self, part: str, jobs: list[Job]) -> bool:
        if causes := [self._failed[job.path] for job in jobs if job.path in self._failed]:
            self.scores.failures[part] = causes[0]
        return bool(causes)
