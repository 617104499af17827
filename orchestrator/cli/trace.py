"""Show a few steps of a traced episode as a sequence diagram, or all of it as a GIF."""

import argparse

from orchestrator.storage.paths import as_path
from quidpro.errors import BadInput


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a run or evaluation made with `trace.epochs=...`")
    for name in ("epoch", "seed", "episode"):
        parser.add_argument(f"--{name}", type=int, metavar="N", help="by default the first that was traced")
    parser.add_argument("--steps", help="such as 7, 20-25 or all; by default 0-2, and all for a GIF")
    parser.add_argument("--env", action="store_true", help="draw the environment server's messages too")
    parser.add_argument("--gif", type=as_path, metavar="FILE", help="write a GIF in place of the diagram")


def main(arguments: argparse.Namespace) -> None:
    from orchestrator.analysis.traces.episode import read_episode
    from orchestrator.analysis.traces.sequence import sequence_diagram
    from orchestrator.storage.results import Run

    if arguments.gif and arguments.gif.suffix.lower() != ".gif":
        raise BadInput(f"--gif: the name {arguments.gif} must end in .gif")
    episode = read_episode(Run(as_path(arguments.folder)), arguments.epoch, arguments.seed, arguments.episode)
    if arguments.gif:
        from orchestrator.analysis.traces.animation import write_gif

        write_gif(episode, arguments.gif, arguments.steps or "all")
    else:
        print(sequence_diagram(episode, arguments.steps or "0-2", arguments.env))
