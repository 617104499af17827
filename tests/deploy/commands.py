"""Commands that a test follows while they run."""

import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.failures import play

ROOT = Path(__file__).parents[2]
# The first test of an engine builds the image.
PATIENCE_S = 1500
MARKS = [pytest.mark.deploy, pytest.mark.timeout(PATIENCE_S)]
SHORT = "game.steps=10 episodes=2 epochs=5 timeout_s=120"
# Long enough to be meddled with, at little cost in CPU.
LONG = "game.steps=4 episodes=2 epochs=40 network.delay_ms=30 checkpoint_s=2"


class Command(subprocess.Popen):
    def __init__(self, words, log, **options):
        self._log = log
        with log.open("w") as output:
            super().__init__(list(map(str, words)), stdout=output, stderr=output, text=True, **options)

    @property
    def output(self):
        return self._log.read_text()

    def until(self, condition):
        """Returns the condition's first true value, which must come while the command runs."""
        while not (value := condition()):
            assert self.poll() is None or condition(), self.output
            time.sleep(0.2)
        return value

    def says(self, text):
        self.until(lambda: text in self.output)

    def finish(self, code=0):
        assert self.wait() == code, self.output
        return self.output

    def end(self):
        self.terminate()
        try:
            self.wait(60)
        except subprocess.TimeoutExpired:
            self.kill()


def inside(namespace):
    return ["nsenter", f"--net=/run/netns/{namespace}"]


def write_own_code(folder):
    """Puts a user's game and network in a folder, and returns the settings that name them."""
    shutil.copy(ROOT / "examples/fishery.py", folder)
    (folder / "linear.py").write_text(
        "from torch import nn\n\ndef network(shape, outputs):\n    return nn.Linear(*shape, outputs)\n"
    )
    return "game=fishery:Fishery learner.network=linear:network"


def has_trained(folder, epochs=3):
    return lambda: (file := folder / "metrics.csv").exists() and file.read_text().count("\n") > epochs


def assert_same_as_local(folder, words):
    local = play(words, folder.with_name(f"{folder.name}-local"))
    assert (folder / "metrics.csv").read_bytes() == (local / "metrics.csv").read_bytes()
