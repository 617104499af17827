"""The subcommands that study runs."""

import itertools
from typing import Annotated

from typer import Argument, Option

import orchestrator
from orchestrator.cli import parameters
from orchestrator.storage.figure_names import WELFARE
from orchestrator.storage.paths import as_path
from quidpro.errors import BadInput

Traced = Annotated[int | None, Option(metavar="N", help="By default the first that was traced")]


def report(
    folders: Annotated[list[str], Argument(metavar="DIR", help="Runs, or folders that hold runs")],
    out: parameters.Out = None,
    metric: Annotated[str, Option(metavar="NAME", help="The metrics.csv column to rank by")] = WELFARE,
    baseline: Annotated[str | None, Option(metavar="LABEL", help="The series to improve on")] = None,
    threshold: Annotated[float | None, Option(metavar="X", help="Count the epochs to this value")] = None,
) -> None:
    """Compare runs, finished or not, in plots and tables on one page.

    The default folder is DIR/report, or ./report for several. The default baseline is `none`, or else the
    first series. The default threshold is 90% of the way to the best final mean.
    """
    orchestrator.report(*folders, out=out, metric=metric, baseline=baseline, threshold=threshold)


def evaluate(
    folder: parameters.RunFolder,
    words: parameters.Assignments,
    out: parameters.Out = None,
    gif: Annotated[bool, Option("--gif", help="Also draw an episode, as episode.gif")] = False,
) -> None:
    """Play a trained run without learning.

    It takes settings such as `epochs=20`, `deviants.0=silent`, `network.loss=0.1`, or `borrow.1=DIR` for
    cross-play. The run is only read, and the default folder is a new one in evals/.
    """
    from orchestrator.config import parse_assignments

    orchestrator.evaluate(folder, parse_assignments(words), out=out, gif=gif)


def exploit(
    folder: parameters.RunFolder,
    words: parameters.Assignments,
    out: parameters.RequiredOut,
    agents: Annotated[str, Option(metavar="N", help="Who responds, such as 0 or 1-3")] = "all",
    eval_epochs: Annotated[int, Option(metavar="N", help="Epochs that judge a response")] = 50,
    cores: parameters.Cores = None,
) -> None:
    """Find what each agent gains by a best response to the frozen others.

    It takes settings for the responder's training, such as `epochs=500` or `learner.lr=0.003`. A learnt gain
    is a lower bound, and in a game of one step it is exact. Repeat the command to continue.
    """
    from orchestrator.config import parse_assignments

    given = parse_assignments(words)
    orchestrator.exploit(folder, given, out=out, agents=agents, eval_epochs=eval_epochs, cores=cores)


def cross_play(
    words: Annotated[
        list[str], Argument(metavar="DIR ... key=value", help="Runs, or folders that hold runs")
    ],
    out: parameters.RequiredOut,
    cores: parameters.Cores = None,
) -> None:
    """Play each run's agents among partners from every other run, or seed.

    With one run, the matrix is over its seeds. It takes settings for the evaluations, such as `episodes=500`
    or `seeds=5`. Repeat the command to continue, or to add a run.
    """
    from orchestrator.config import parse_assignments
    from orchestrator.experiments.cross_play.matrix import play_matrix

    # A sweep's runs have "=" in their names.
    folders = [word for word in words if "=" not in word or as_path(word).is_dir()]
    if not folders:
        raise BadInput(f"{words[0]} is not a folder")
    given = parse_assignments(word for word in words if word not in folders)
    play_matrix(folders, given, as_path(out), cores, quiet=False)


def schelling(
    cooperative: Annotated[str, Argument(metavar="COOPERATIVE", help="A run whose agents cooperate")],
    selfish: Annotated[str, Argument(metavar="SELFISH", help="A run whose agents do not")],
    words: parameters.Assignments,
    out: parameters.RequiredOut,
    cores: parameters.Cores = None,
) -> None:
    """Plot a cooperator's and a defector's payoff against the other cooperators.

    It takes settings for the evaluations, such as `episodes=500`. Repeat the command to continue.
    """
    from orchestrator.config import parse_assignments

    orchestrator.schelling(cooperative, selfish, parse_assignments(words), out=out, cores=cores)


def trace(
    folder: parameters.RunFolder,
    epoch: Traced = None,
    seed: Traced = None,
    episode: Traced = None,
    steps: Annotated[str | None, Option(help="Such as 7, 20-25 or all")] = None,
    env: Annotated[bool, Option("--env", help="Draw the environment server's messages too")] = False,
    gif: Annotated[str | None, Option(metavar="FILE", help="Write a GIF in place of the diagram")] = None,
) -> None:
    """Draw the messages of an episode that `trace.epochs` recorded.

    By default a diagram shows steps 0-2, and a GIF shows all.
    """
    from orchestrator.analysis.traces.episode import read_episode
    from orchestrator.analysis.traces.sequence import sequence_diagram
    from orchestrator.storage.results import Run

    if gif is not None and as_path(gif).suffix.lower() != ".gif":
        raise BadInput(f"--gif: the name {gif} must end in .gif")
    traced = read_episode(Run(as_path(folder)), epoch, seed, episode)
    if gif:
        from orchestrator.analysis.traces.animation import write_gif

        write_gif(traced, as_path(gif), steps or "all")
    else:
        print(sequence_diagram(traced, steps or "0-2", env))


def overhead(
    words: parameters.Settings,
    out: parameters.RequiredOut,
    recorded: Annotated[bool, Option("--recorded", help="Only report what the given runs sent")] = False,
    train: Annotated[int | None, Option(metavar="EPOCHS", help="Train the agents first, in memory")] = None,
) -> None:
    """Measure how traffic and the time of a step grow with more agents.

    By default: agents=2,4,8,16,32 protocol=mate,si-mate network.topology=full,ring transport=grpc,mqtt,
    with untrained agents. Folders of finished runs, before the settings, measure their trained agents.
    """
    from orchestrator.config.grid import parse_axes
    from orchestrator.config.sources import PRESETS
    from orchestrator.experiments import overhead as measuring

    given = itertools.takewhile(lambda word: word not in PRESETS and as_path(word).is_dir(), words)
    folders, target = list(given), as_path(out)
    rest, runs = words[len(folders) :], list(map(as_path, folders))
    if train is not None and (folders or recorded):
        raise BadInput("--train trains new agents, so it takes settings and no folders of runs")
    if recorded:
        if rest or not folders:
            culprit = f", and {rest[0]} is none" if rest else ""
            raise BadInput(f"--recorded takes only folders of runs{culprit}")
        if not all(run.resolve().is_relative_to(target.resolve()) for run in runs):
            measuring.refuse_if_measured(target)
    elif folders:
        runs = measuring.measure(measuring.with_trained_agents(folders, parse_axes(rest)), target)
    else:
        source, assignments = parameters.split_source(words)
        fresh = measuring.with_new_agents(source, parse_axes(assignments))
        runs = measuring.measure(
            fresh if train is None else measuring.after_training(fresh, train, target), target
        )

    from orchestrator.analysis.overhead.report import report

    report(runs, target)
