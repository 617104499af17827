"""The subcommands that train agents."""

import shlex
from typing import Annotated

from typer import Argument, Option

import orchestrator
from orchestrator.cli import parameters
from orchestrator.papers import PAPERS
from orchestrator.storage.paths import as_path
from quidpro.errors import BadInput


def run(
    words: parameters.Settings,
    out: parameters.Out = None,
    # Hydra's way to ask for a sweep.
    multirun: Annotated[bool, Option("-m", "--multirun", hidden=True)] = False,
) -> None:
    """Train agents, and write a run folder.

    For example: quidpro run game=coin agents=4 protocol=si-mate. The default folder is a new one in runs/.
    To start from trained agents, add `borrow=DIR` or `borrow.1=DIR`, and `frozen=1` to keep one as it is.
    """
    from orchestrator.config import parse_assignments

    as_sweep = shlex.join(["quidpro", "sweep", *words, "--out", out or "DIR"])
    if multirun:
        raise BadInput(f"-m: `run` trains one combination. To try several, use: {as_sweep}")
    source, assignments = parameters.split_source(words)
    typed = parse_assignments(assignments)
    for key in typed.keys() & {"out", "quiet", "on_epoch"}:
        raise BadInput(f"{key} is not a setting. The only option is --out DIR.")
    try:
        orchestrator.run(source, out=out, **typed)
    except BadInput as error:
        # Only now, since a comma is right in some values, such as trace.epochs=1,5.
        if any(isinstance(value, str) and "," in value and key in str(error) for key, value in typed.items()):
            raise BadInput(f"{error}\nTo try several values, use: {as_sweep}") from None
        raise


def resume(folder: parameters.RunFolder, words: parameters.Assignments) -> None:
    """Continue a run from its last checkpoint, or extend it.

    It takes `epochs`, and settings that change no result, such as `transport` and `launcher`.
    """
    from orchestrator.config import parse_assignments

    orchestrator.resume(folder, parse_assignments(words))


def sweep(words: parameters.Settings, out: parameters.RequiredOut, cores: parameters.Cores = None) -> None:
    """Train every combination of comma-separated values.

    For example: quidpro sweep protocol=none,mate agents=2,4 --out runs/size. Repeat it to continue or extend.
    """
    from orchestrator.analysis.terminal import final_welfare, show
    from orchestrator.config.grid import parse_axes
    from orchestrator.experiments.sweeps import sweep_axes

    source, assignments = parameters.split_source(words)
    done = sweep_axes(source, parse_axes(assignments), out, cores, quiet=False)
    advice = f"For curves and tables, run: quidpro report {shlex.quote(str(done.path))}"
    show("", final_welfare(done.runs), advice)


def benchmark(
    words: parameters.PluginAndAssignments,
    out: parameters.Out = None,
    cores: parameters.Cores = None,
    quick: Annotated[bool, Option("--quick", help="A short form, on the two smallest games")] = False,
    report_only: Annotated[bool, Option("--report-only", help="Only draw what has finished")] = False,
) -> None:
    """Judge protocols: their welfare, what a cheat gains, and their bytes.

    For example: quidpro benchmark sharing:Sharing --quick, for your own beside the built-in ones.
    `game=coin,ipd` and `protocol=mate,dcl` choose what to run. The default folder is runs/benchmark, or
    runs/benchmark-quick. Repeat the command to continue, or to add games and protocols.
    """
    from orchestrator.config.grid import parse_axes
    from orchestrator.experiments.benchmarking.benchmark import benchmark_axes

    added, axes = [word for word in words if "=" not in word], parse_axes(w for w in words if "=" in w)
    benchmark_axes(added, axes, out, quick, report_only, cores, quiet=False)


_PAPERS = "; ".join(f"{name}: {entry.summary}" for name, entry in PAPERS.items())


def reproduce(
    paper: Annotated[str, Argument(metavar="PAPER", help=_PAPERS, autocompletion=lambda: list(PAPERS))],
    words: parameters.Assignments,
    out: parameters.Out = None,
    cores: parameters.Cores = None,
    quick: Annotated[bool, Option("--quick", help="A short form, with less certain verdicts")] = False,
    report_only: Annotated[bool, Option("--report-only", help="Only judge what has finished")] = False,
) -> None:
    """Run a paper's experiments, and test its claims.

    Settings apply to every run, and `profile=paper` leaves out `tuned`. The default folder is
    runs/reproduce-PAPER, or runs/reproduce-PAPER-quick. Repeat the command to continue.
    """
    from orchestrator.config import parse_assignments
    from orchestrator.papers.reproduction import reproduce

    if (paper := paper.lower()) not in PAPERS:
        raise BadInput(f"there is no paper {paper!r}; choose {' or '.join(PAPERS)}")
    folder = as_path(out or f"runs/reproduce-{paper}{'-quick' * quick}")
    reproduce(paper, parse_assignments(words), folder, quick=quick, cores=cores, report_only=report_only)
