"""Runs experiments and reads their results."""

from typing import TYPE_CHECKING

from quidpro.lazy import lazy_names

if TYPE_CHECKING:
    from orchestrator.analysis.loading import load as load
    from orchestrator.analysis.reports.compare import report as report
    from orchestrator.experiments.benchmarking.benchmark import benchmark as benchmark
    from orchestrator.experiments.cross_play.matrix import cross_play as cross_play
    from orchestrator.experiments.cross_play.schelling import schelling as schelling
    from orchestrator.experiments.evaluation.evaluate import evaluate as evaluate
    from orchestrator.experiments.exploitation.exploit import exploit as exploit
    from orchestrator.experiments.runs import resume as resume
    from orchestrator.experiments.runs import run as run
    from orchestrator.experiments.sweeps import sweep as sweep
    from orchestrator.experiments.tuning.tune import tune as tune
else:
    __all__, __getattr__, __dir__ = lazy_names(__name__)
