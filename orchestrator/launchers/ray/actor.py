"""The Ray actor that runs a worker. Ray carries its credentials in and its log out, and nothing else."""

import contextlib
import io
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import ray

from orchestrator.launchers.user_code import unpack
from orchestrator.worker.control_client import run_worker
from orchestrator.worker.remote_worker import preload
from quidpro.wire.credentials import Credentials


class WorkerActor:
    def __init__(self, worker: str) -> None:
        preload(worker)

    def node(self) -> str:
        return f"{ray.get_runtime_context().get_node_id()} at {ray.util.get_node_ip_address()}"

    def run(self, credentials: Credentials, code: Mapping[str, bytes]) -> tuple[int, str]:
        """Returns the worker's exit code and output."""
        output = io.StringIO()
        with (
            tempfile.TemporaryDirectory(prefix="quidpro-") as folder,
            contextlib.redirect_stdout(output),
            contextlib.redirect_stderr(output),
        ):
            unpack(code, Path(folder))
            sys.path.insert(0, folder)
            return run_worker(credentials), output.getvalue()
