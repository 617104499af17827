"""Play one role in a run that was started with `launcher=manual`."""

import argparse
import functools
import os
import sys
from pathlib import Path

from orchestrator.storage.paths import as_path
from orchestrator.worker import ENVIRONMENT

_SPARE_WAIT_S = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "credentials",
        type=as_path,
        metavar="FILE | DIR | -",
        help="a role's credentials; a folder of them, to take one out of; or - to read standard input",
    )
    parser.add_argument("--host", help="where peers find this role; by default the address facing the run")
    parser.add_argument("--port", type=int, default=0, help="the port for peers; by default any free one")
    parser.add_argument("--roles", default="*", metavar="PATTERN", help="which roles to take from a folder")
    parser.add_argument(
        "--spare",
        action="store_true",
        help=f"take from a folder only a role that nobody has taken for {_SPARE_WAIT_S} s",
    )


def main(arguments: argparse.Namespace) -> int:
    if not ENVIRONMENT.items() <= os.environ.items():
        # The C library reads some of it only when a process starts.
        os.execve(sys.executable, sys.orig_argv, os.environ | ENVIRONMENT)
    from orchestrator.worker import credential_files
    from orchestrator.worker.remote_worker import run_remote_worker, with_own_address

    source = arguments.credentials
    here = functools.partial(with_own_address, host=arguments.host, port=arguments.port)
    if source.is_dir():
        credentials = credential_files.take_credentials(
            source, arguments.roles, _SPARE_WAIT_S * arguments.spare, here
        )
    elif str(source) == "-":
        credentials = here(credential_files.decode(sys.stdin.buffer.readline(), "standard input"))
    else:
        credentials = here(credential_files.read_credentials(source))
    # The user's own game, protocol or learner may be a file in the working folder.
    sys.path.append(str(Path.cwd()))
    return run_remote_worker(credentials) if credentials else 0
