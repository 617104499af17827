"""Optuna's part in a search: which settings to try next, and which trials to give up."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from orchestrator.experiments.tuning.record import Trial
from orchestrator.experiments.tuning.space import Draw, Range, Space, is_whole

# So many trials are drawn at random before the sampler follows their scores.
RANDOM_TRIALS = 10
# No trial is pruned until so many have run to their end.
_UNPRUNED_TRIALS = 5
# After so many draws that were all tried before, the space counts as exhausted.
_MOST_DRAWS = 1000


class TrialSampler:
    """Its study is in memory only. A search that goes on tells it the earlier trials again."""

    def __init__(self, space: Space, minimise: bool, seed: int) -> None:
        self._distributions = {key: _distribution(values) for key, values in space.searched.items()}
        self._seed = seed
        self._open: dict[int, optuna.Trial] = {}
        self._study = _study(
            direction="minimize" if minimise else "maximize",
            pruner=optuna.pruners.MedianPruner(_UNPRUNED_TRIALS, n_warmup_steps=1),
        )

    def draws(self, number: int) -> Iterator[Draw]:
        """The most promising draw for a trial, and then random ones, in case that has been tried."""
        # A seed for each trial, so that an interruption changes nothing and repeats nothing.
        seed = int(np.random.SeedSequence([self._seed, number]).generate_state(1)[0])
        self._study.sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed)
        proposal = self._study.ask(self._distributions)
        # The sampler ignores failed trials, and `begin` adds the draw that is taken.
        self._study.tell(proposal, state=TrialState.FAIL)
        yield proposal.params
        at_random = _study(sampler=optuna.samplers.RandomSampler(seed))
        for _ in range(_MOST_DRAWS):
            yield at_random.ask(self._distributions).params

    def begin(self, trial: Trial) -> None:
        self._study.enqueue_trial(trial.draw)
        self._open[trial.number] = self._study.ask(self._distributions)
        for step, score in enumerate(trial.checks):
            self._open[trial.number].report(score, step)

    def report(self, trial: Trial, score: float) -> None:
        self._open[trial.number].report(score, len(trial.checks))
        trial.checks.append(score)

    def lags(self, trial: Trial) -> bool:
        """Whether its best score trails the finished trials' median at this check. Never at the first."""
        return self._open[trial.number].should_prune()

    def end(self, trial: Trial) -> None:
        if trial.status == "done":
            self._study.tell(self._open.pop(trial.number), trial.score)
        else:
            # A failed trial too, so that the sampler learns to keep away from it.
            self._study.tell(self._open.pop(trial.number), state=TrialState.PRUNED)


def _study(**options: Any) -> optuna.Study:
    """Without the line that Optuna logs for a new study."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study(**options)
    finally:
        optuna.logging.set_verbosity(verbosity)


def _distribution(values: Range | list[Any]) -> BaseDistribution:
    if not isinstance(values, Range):
        # By index, since Optuna takes no list or mapping as a choice.
        return CategoricalDistribution(range(len(values)))
    if is_whole(values):
        return IntDistribution(int(values.low), int(values.high), log=values.log)
    return FloatDistribution(values.low, values.high, log=values.log)
