"""An agent of version 1 plays until the game needs a feature that it lacks."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from orchestrator.launchers.local.fork_client import shared_fork_server
from orchestrator.worker.credential_files import read_credentials
from quidpro.errors import RunFailed
from tests.support.failures import play
from tests.support.in_process import Stage
from tests.support.runs import wait_until

EXAMPLE = Path(__file__).parents[2] / "examples" / "foreign_agent.py"


@pytest.mark.parametrize("feature", ["masks", "absences"])
def test_a_run_refuses_an_agent_by_name_when_it_first_needs_a_feature(fork_server, tmp_path, feature):
    words = f"game=tests.support.zoo:Late game.what={feature} protocol=mate episodes=2"
    assert Stage(words).play(3)["env"]["return_1"] == (9 if feature == "absences" else 10)
    folder = tmp_path / "run"
    files = {role: folder / "credentials" / f"{role}.json" for role in ("env", "0", "1")}
    with shared_fork_server() as fork_server, ThreadPoolExecutor() as pool:
        run = pool.submit(play, f"{words} epochs=4 launcher=manual", folder)
        wait_until(lambda: all(file.exists() for file in files.values()))
        for role in ("env", "0"):
            fork_server.fork(read_credentials(files[role]), tmp_path / f"{role}.log")
        subprocess.run([sys.executable, EXAMPLE, files["1"]], capture_output=True, timeout=60)
        with pytest.raises(RunFailed, match=f"epoch 3.*role 1 does not understand.*'{feature}'"):
            run.result()
