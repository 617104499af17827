"""Lists the subcommands, and turns errors and signals into exit codes."""

import contextlib
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, NoReturn

from typer import Exit, Option, Typer

from orchestrator.cli import analysis, join, plugins, training, tuning
from orchestrator.worker import ENVIRONMENT
from quidpro.errors import BadInput, RunFailed

COMMANDS: dict[str, Callable[..., None]] = {
    "run": training.run,
    "resume": training.resume,
    "sweep": training.sweep,
    "tune": tuning.tune,
    "benchmark": training.benchmark,
    "reproduce": training.reproduce,
    "report": analysis.report,
    "eval": analysis.evaluate,
    "exploit": analysis.exploit,
    "cross-play": analysis.cross_play,
    "schelling": analysis.schelling,
    "trace": analysis.trace,
    "overhead": analysis.overhead,
    "list": plugins.list_choices,
    "check": plugins.check,
    "join": join.join,
}
FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP)


def main(argv: Sequence[str] | None = None) -> int | str:
    app = Typer(
        help="Train self-interested agents that bargain over a network; measure every message.",
        epilog="Try `quidpro run demo`, or `quidpro COMMAND --help`.",
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
        # Plain text starts faster, and shows brackets in users' words as they are.
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    app.callback()(_options)
    for name, command in COMMANDS.items():
        app.command(name)(_exit_codes()(command))
    # gRPC would log trifles, and in `check`, torch's threads would crawl on a busy machine.
    for name in ("GRPC_VERBOSITY", "OMP_NUM_THREADS"):
        os.environ.setdefault(name, ENVIRONMENT[name])
    try:
        app((sys.argv[1:] if argv is None else argv) or ["--help"], prog_name="quidpro")
    except SystemExit as end:
        return end.code or 0
    return 0


def _show_version(wanted: bool) -> None:
    if wanted:
        # Deferred, since it is slow to import.
        from importlib.metadata import version

        print(f"quidpro {version('quidpro')}")
        raise Exit


def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Those before any subcommand."""


@contextlib.contextmanager
def _exit_codes() -> Iterator[None]:
    """Typer itself answers a wrong command line with 2, and a closed pipe with 1."""
    for number in _STOP_SIGNALS:
        # One that is ignored stays so, as SIGHUP under nohup.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    try:
        yield
    except BadInput as error:
        _fail(str(error), BAD_INPUT)
    except RunFailed as error:
        _fail(f"the run failed: {error}", FAILED)
    except KeyboardInterrupt:
        _fail("interrupted", INTERRUPTED)


def _stop(*_: object) -> None:
    """Acts as Ctrl-C, but once: these signals often come twice, and a second would cut the save short."""
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def _fail(message: str, code: int) -> NoReturn:
    print(f"quidpro: {message}", file=sys.stderr)
    sys.exit(code)
