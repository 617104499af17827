"""The subcommand that starts a worker."""

import functools
import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from orchestrator.storage.paths import as_path
from orchestrator.worker import ENVIRONMENT

_SPARE_WAIT_S = 5


def join(
    source: Annotated[str, Argument(metavar="FILE | DIR | -", help="Where the credentials are")],
    host: Annotated[str | None, Option(help="For peers; by default the address facing the run")] = None,
    port: Annotated[int, Option(help="For peers; 0 takes any free port")] = 0,
    roles: Annotated[str, Option(metavar="PATTERN", help="Which roles to take from a folder")] = "*",
    spare: Annotated[bool, Option("--spare", help=f"Take only a role left for {_SPARE_WAIT_S} s")] = False,
) -> None:
    """Play one role in a run that has `launcher=manual`."""
    if not ENVIRONMENT.items() <= os.environ.items():
        # The C library reads some of it only when a process starts.
        os.execve(sys.executable, sys.orig_argv, os.environ | ENVIRONMENT)
    from orchestrator.worker import credential_files
    from orchestrator.worker.remote_worker import run_remote_worker, with_own_address

    path, here = as_path(source), functools.partial(with_own_address, host=host, port=port)
    if path.is_dir():
        credentials = credential_files.take_credentials(path, roles, _SPARE_WAIT_S * spare, here)
    elif source == "-":
        credentials = here(credential_files.decode(sys.stdin.buffer.readline(), "standard input"))
    else:
        credentials = here(credential_files.read_credentials(path))
    # The user's own game, protocol or learner may be a file in the working folder.
    sys.path.append(str(Path.cwd()))
    sys.exit(run_remote_worker(credentials) if credentials else 0)
