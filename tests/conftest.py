import itertools

import hypothesis
import pytest

import orchestrator
from orchestrator.config import parse_assignments
from orchestrator.launchers.nursery import warm_nursery

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session")
def nursery():
    """Saves every run of a test process the import of torch."""
    with warm_nursery():
        yield


@pytest.fixture
def train(nursery, tmp_path):
    """Runs real processes for three epochs by default. Takes settings as the command line does."""
    numbers = itertools.count()

    def train(words="", **settings):
        given = {"epochs": 3} | parse_assignments(words.split())
        return orchestrator.run(given, out=tmp_path / f"run-{next(numbers)}", quiet=True, **settings)

    return train
