"""Runs experiments and reads their results: `from orchestrator import run, sweep, load, report`."""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from orchestrator.analysis.loading import load as load
    from orchestrator.analysis.reports.compare import report as report
    from orchestrator.experiments.evaluation.evaluate import evaluate as evaluate
    from orchestrator.experiments.runs import resume as resume
    from orchestrator.experiments.runs import run as run
    from orchestrator.experiments.sweeps import sweep as sweep

# Imported on first use, so that `quidpro --help` and the workers do not pay for them.
_HOMES = {
    "run": "experiments.runs",
    "resume": "experiments.runs",
    "evaluate": "experiments.evaluation.evaluate",
    "sweep": "experiments.sweeps",
    "load": "analysis.loading",
    "report": "analysis.reports.compare",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{__name__}.{_HOMES[name]}:{name}")
