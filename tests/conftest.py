import itertools
import os

from orchestrator.worker import ENVIRONMENT

# Before numpy and torch are imported. Tests play roles in their own processes, which fill the cores.
os.environ |= {name: value for name, value in ENVIRONMENT.items() if name.endswith("THREADS")}

import hypothesis
import pytest

import quidpro
from orchestrator.config import parse_assignments
from orchestrator.launchers.local.fork_client import shared_fork_server

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session")
def fork_server():
    """Saves every run of a test process the import of torch."""
    with shared_fork_server():
        yield


@pytest.fixture
def train(fork_server, tmp_path):
    """Runs real processes for three epochs by default. Takes settings as the command line does."""
    numbers = itertools.count()

    def train(words="", **settings):
        given = {"epochs": 3} | parse_assignments(words.split())
        return quidpro.run(given, out=tmp_path / f"run-{next(numbers)}", quiet=True, **settings)

    return train
