"""Runs a search's trials, as many at once as the machine carries."""

import asyncio
import math
import shutil
import statistics
import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from orchestrator.config.sources import as_words
from orchestrator.experiments.batch import Job, cause_of, run_job, spreads
from orchestrator.experiments.tuning.objective import Objective
from orchestrator.experiments.tuning.record import SearchRecord, Trial
from orchestrator.experiments.tuning.sampler import RANDOM_TRIALS, TrialSampler
from orchestrator.experiments.tuning.space import Space
from orchestrator.runtime.code_changes import CodeChanges
from orchestrator.runtime.epoch_hook import EpochHook, EpochResult
from orchestrator.runtime.watchers.progress import ProgressDisplay
from orchestrator.storage.results import Run
from orchestrator.storage.summary import read_summary
from quidpro.errors import RunFailed, StopRun

if TYPE_CHECKING:
    import pandas as pd

# A trial is scored after these tenths of its epochs, and may be pruned from the second on.
# Earlier scores say little about the last.
_CHECKED_TENTHS = range(4, 10)


class Search:
    def __init__(
        self,
        space: Space,
        objective: Objective,
        record: SearchRecord,
        seed: int,
        prune: bool,
        hook: EpochHook | None,
    ) -> None:
        self._space, self._objective, self._record = space, objective, record
        self._prune, self._hook = prune, hook
        self._sampler = TrialSampler(space, objective.minimise, seed)
        # Pruning happens in the hook, on another thread than the rest.
        self._lock = threading.Lock()
        if not record.having("done"):
            self._forget_failures()
        for trial in record.trials:
            self._sampler.begin(trial)
            if trial.status != "unfinished":
                self._sampler.end(trial)

    @property
    def best(self) -> Trial | None:
        """The earliest of the best trials that ran to their end."""
        sign = self._objective.sign
        return max(self._record.having("done"), key=lambda trial: sign * (trial.score or 0), default=None)

    async def run(
        self, budget: int, fit: int, cores: int, display: ProgressDisplay, code: CodeChanges
    ) -> None:
        """Goes on until `budget` trials have ended, with `fit` of them at once."""
        left = budget - sum(trial.status != "unfinished" for trial in self._record.trials[:budget])
        shares = [cores] * left if fit == 1 else spreads(left, fit)
        display.tell(
            f"Trials: {budget}" + (f", of which {budget - left} have ended" if left < budget else "")
        )
        # Shared by the loops below, so a trial is drawn only once there is room for it.
        queue = zip(shares, self._trials(budget, display), strict=False)

        async def take_trials() -> None:
            for spread, trial in queue:
                await self._try(trial, spread, display, code)
                display.tell(f"[{trial.number}/{budget}] {as_words(trial.chosen)}: {self._outcome(trial)}")

        try:
            # When it is cancelled, the group waits until every trial has saved its checkpoint.
            async with asyncio.TaskGroup() as group:
                for _ in range(fit):
                    group.create_task(take_trials())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    def _forget_failures(self) -> None:
        """Where nothing but failures came of a search, their cause may have been mended since."""
        for trial in self._record.having("failed"):
            shutil.rmtree(self._record.folder(trial), ignore_errors=True)
            self._record.trials[trial.number - 1] = Trial(trial.number, trial.draw, trial.chosen)

    def _trials(self, budget: int, display: ProgressDisplay) -> Iterator[Trial]:
        record = self._record
        yield from [trial for trial in record.having("unfinished") if trial.number <= budget]
        while len(record.trials) < budget and (self.best or len(record.having("failed")) < RANDOM_TRIALS):
            with self._lock:
                trial = self._new_trial()
            if not trial:
                display.tell(f"No untried settings are left after {len(record.trials)} trials.")
                return
            yield trial

    def _new_trial(self) -> Trial | None:
        """Settings are never tried twice, since they would give the same score."""
        trials = self._record.trials
        drawn, tried = [trial.draw for trial in trials], [trial.chosen for trial in trials]
        for draw in self._sampler.draws(len(trials) + 1):
            if draw not in drawn and (chosen := self._space.chosen(draw)) not in tried:
                trials.append(trial := Trial(len(trials) + 1, draw, chosen))
                self._sampler.begin(trial)
                self._record.save()
                return trial
            drawn.append(draw)
        return None

    async def _try(self, trial: Trial, cores: int, display: ProgressDisplay, code: CodeChanges) -> None:
        folder = self._record.folder(trial)
        try:
            plan = self._space.plan(trial.chosen)
            checks = [math.ceil(plan.run.epochs * tenths / 10) for tenths in _CHECKED_TENTHS]
            job = Job(f"trial {trial.number}", plan, folder, on_epoch=self._pruning_hook(trial, checks))
            if not job.is_done():
                await run_job(job, cores, display, code)
            self._judge(trial, Run(folder), checks)
        except Exception as error:
            trial.status, trial.note = "failed", cause_of(error)
        trial.epochs = read_summary(folder).get("epochs", 0)
        with self._lock:
            self._sampler.end(trial)
            self._record.save()

    def _pruning_hook(self, trial: Trial, checks: list[int]) -> EpochHook:
        def on_epoch(result: EpochResult) -> None:
            if self._hook:
                self._hook(result)
            if self._prune and _due(trial, checks, result.epoch):
                # From the file, which also has the epochs before an interruption.
                metrics = result.run.metrics
                for epoch in _due(trial, checks, result.epoch):
                    if self._report(trial, metrics, epoch):
                        raise StopRun

        return on_epoch

    def _report(self, trial: Trial, metrics: pd.DataFrame, epoch: int) -> bool:
        """Tells the sampler the score at a check. Returns whether the trial should be pruned there."""
        with self._lock:
            self._sampler.report(trial, score := self._objective.score(metrics, epoch))
            # A figure may be undefined until the agents have learnt something.
            if math.isnan(score) or not self._sampler.lags(trial):
                return False
            # A slow starter goes on for as long as its pace would let it catch up.
            goal = statistics.median(one.score or 0 for one in self._record.having("done"))
            return self._objective.sign * projected_score(trial.checks) < self._objective.sign * goal

    def _judge(self, trial: Trial, run: Run, checks: list[int]) -> None:
        score = self._objective.score(metrics := run.metrics)
        if run.done:
            for epoch in checks[len(trial.checks) :]:
                self._report(trial, metrics, epoch)
        if math.isnan(score):
            raise RunFailed(f"{self._objective.metric} is undefined or infinite in a seed's last epochs")
        trial.status = "done" if run.done else "pruned"
        trial.score, trial.note = score, " ".join(run.warnings)

    def _outcome(self, trial: Trial) -> str:
        if trial.status == "failed":
            return "failed: " + trial.note.partition("\n")[0]
        score = f"{self._objective.name} {trial.score:.4g}"
        if trial.status == "pruned":
            return f"{score}, pruned at epoch {trial.epochs}"
        return score + (", the best so far" if trial is self.best else "")


def projected_score(scores: Sequence[float]) -> float:
    """A trial's score at its end, if it keeps the pace that it had between its last two checks."""
    before, now = scores[-2:]
    return now + (now - before) * (10 - _CHECKED_TENTHS[len(scores) - 1])


def _due(trial: Trial, checks: list[int], reached: int) -> list[int]:
    """The checks that a trial has passed and not yet reported."""
    return [epoch for epoch in checks[len(trial.checks) :] if epoch <= reached]
