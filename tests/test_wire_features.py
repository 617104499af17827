"""An agent of version 1 plays until the game needs a feature that it lacks."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from orchestrator.launchers.nursery import warm_nursery
from orchestrator.worker.credentials import read_credentials
from quidpro.errors import RunFailed
from tests.mishaps import play
from tests.support import wait_until
from tests.whole_runs import Stage

EXAMPLE = Path(__file__).parents[1] / "examples" / "foreign_agent.py"


@pytest.mark.parametrize("feature", ["masks", "absences"])
def test_a_run_refuses_an_agent_by_name_when_it_first_needs_a_feature(nursery, tmp_path, feature):
    words = f"game=tests.own.zoo:Late game.what={feature} protocol=mate episodes=2"
    assert Stage(words).play(3)["env"]["return_1"] == (9 if feature == "absences" else 10)
    folder = tmp_path / "run"
    files = {role: folder / "credentials" / f"{role}.json" for role in ("env", "0", "1")}
    with warm_nursery() as nursery, ThreadPoolExecutor() as pool:
        run = pool.submit(play, f"{words} epochs=4 launcher=manual", folder)
        wait_until(lambda: all(file.exists() for file in files.values()))
        for role in ("env", "0"):
            nursery.fork(read_credentials(files[role]), tmp_path / f"{role}.log")
        subprocess.run([sys.executable, EXAMPLE, files["1"]], capture_output=True, timeout=60)
        with pytest.raises(RunFailed, match=f"epoch 3.*role 1 does not understand.*'{feature}'"):
            run.result()
