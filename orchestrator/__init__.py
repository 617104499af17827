"""Runs experiments and reads their results: `from orchestrator import run, sweep, load, report`."""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from orchestrator.api import resume as resume
    from orchestrator.api import run as run
    from orchestrator.evaluation.api import evaluate as evaluate
    from orchestrator.reports.compare import report as report
    from orchestrator.results import load as load
    from orchestrator.sweeps import sweep as sweep

# Imported on first use, so that `quidpro --help` and the workers do not pay for them.
_HOMES = {
    "run": "api",
    "resume": "api",
    "evaluate": "evaluation.api",
    "sweep": "sweeps",
    "load": "results",
    "report": "reports.compare",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{__name__}.{_HOMES[name]}:{name}")
