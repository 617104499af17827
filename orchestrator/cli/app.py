"""The `quidpro` command. A subcommand's module is imported only when it runs."""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Sequence

from quidpro.errors import BadInput, RunFailed

# Each is a module in `orchestrator.cli`, with `add_arguments(parser)` and `main(arguments)`.
COMMANDS = {
    "run": "train agents, and write a run folder",
    "resume": "continue or extend a run",
    "overhead": "measure how traffic grows with the number of agents",
    "sweep": "train every combination of several values",
    "report": "compare runs in figures and tables, on one page",
    "reproduce": "run a paper's experiments, and test its claims",
    "eval": "play a trained run without learning, also with deviants, faults or other agents",
    "trace": "draw the messages of a traced episode",
    "check": "test your own game, protocol or learner",
    "join": "play one role in a run that has launcher=manual",
    "list": "show the games, protocols, learners, presets and settings",
}
DONE, FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP)


def main(argv: Sequence[str] | None = None) -> int:
    overview = argparse.ArgumentParser(
        prog="quidpro",
        usage="quidpro COMMAND [arguments]",
        description="Train self-interested agents that bargain over a network; measure every message.",
        epilog="commands:\n"
        + "\n".join(f"  {name:<10} {summary}" for name, summary in COMMANDS.items())
        + "\n\nTry `quidpro run demo`, or `quidpro COMMAND --help`.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    overview.add_argument("command", choices=COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    words = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    name = overview.parse_args(words[:1]).command

    # gRPC logs trifles to standard error otherwise.
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    for number in _STOP_SIGNALS:
        # One that is ignored stays so, as SIGHUP under nohup.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    try:
        command = importlib.import_module(f"orchestrator.cli.{name}")
        parser = argparse.ArgumentParser(prog=f"quidpro {name}", description=command.__doc__)
        command.add_arguments(parser)
        return command.main(parser.parse_intermixed_args(words[1:])) or DONE
    except BadInput as error:
        return _complain(str(error), BAD_INPUT)
    except RunFailed as error:
        return _complain(f"the run failed: {error}", FAILED)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would flush again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except KeyboardInterrupt:
        return _complain("interrupted", INTERRUPTED)


def _stop(*_: object) -> None:
    """Acts as Ctrl-C, but once: these signals often come twice, and a second would cut the save short."""
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def _complain(message: str, code: int) -> int:
    print(f"quidpro: {message}", file=sys.stderr)
    return code
