"""`quidpro check`, and the examples that it must pass."""

import re
import sys
from itertools import islice
from pathlib import Path

import pytest

from orchestrator.cli.app import main
from orchestrator.experiments.checking.checks import PluginChecks, plugin_kind
from tests.support.manual import DOCS, code_blocks

EXAMPLES = Path(__file__).parents[2] / "examples"


def checks(name):
    return PluginChecks(plugin_kind(name), name, {"game.steps": 9, "agents": 3, "epochs": 2})


def failure(name):
    """The check that failed, and the explanation."""
    *_, last = checks(name)
    return f"{last.description}: {last.problem}"


@pytest.mark.parametrize(
    ("name", "explanation"),
    [
        (
            "plugins:Flat",
            r"plays.*plugins:Flat: shape\(\) returned shape \[10\], not \[step, seed, episode\]",
        ),
        ("plugins:Mute", r"plays.*shape\(\) returned None"),
        ("plugins:Crashes", r"plays.*KeyError: 'token' \(plugins\.py, line \d+\)"),
        ("plugins:OneFigure", r"plays.*figures\(\), for 'mood', returned shape \[\], not \[seed\] = \[2\]"),
        ("plugins:Boasts", "plays.*'efficiency', a name that metrics.csv keeps"),
        (
            "plugins:Overwrites",
            "plays.*plugins:Overwrites and learner=actor-critic both return a figure .entropy",
        ),
        ("plugins:OutOfTurn", "plays.*must hold the same rounds"),
        ("plugins:Unseeded", r"repeats.*self\.seat\.dice"),
        ("plugins:Forgets", r"checkpoint.*in epoch 2.*restore\(\)"),
        ("plugins:MixesSeeds", "seeds apart.*across the seed axis"),
        ("plugins:Hasty", "any window.*network.window=7.*windowed = False"),
        ("plugins:TrustsTheNetwork", "lost messages.*not finite"),
        ("plugins:Telepathic", "gRPC.*share no memory"),
        (
            "plugins:Continuous",
            r"plays.*plugins:Continuous: act\(\) returned float64, not an array of integers",
        ),
        ("plugins:OneAction", r"plays.*act\(\) returned shape \[2\], not \[seed, episode\]"),
        ("games:Unseeded", r"repeats.*the seed that reset\(\) is given"),
        ("games:SharedReward", r"plays.*games:SharedReward: step\(\).*not \[agent, seed, episode\]"),
        ("games:Fractions", "plays.*observation_type='float32'"),
    ],
)
def test_a_mistake_is_found_and_explained(fork_server, name, explanation):
    assert re.search(explanation, failure(f"tests.support.{name}"))


@pytest.mark.parametrize("name", ["plugins:Rota", "games:Guess"])
def test_a_sound_plugin_passes(fork_server, name):
    assert failure(f"tests.support.{name}") == "gives the same results in separate processes, over gRPC: None"


@pytest.mark.parametrize("name", ["sharing:Sharing", "fishery:Fishery"])
def test_the_examples_pass_from_their_own_folder(fork_server, monkeypatch, capsys, name):
    monkeypatch.chdir(EXAMPLES)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert main(["check", name, "game.steps=9", "epochs=2"]) == 0
    assert capsys.readouterr().out.endswith(f"{name} passed.\n")


@pytest.mark.parametrize("name", ["Fees", "Bandit", "Volunteer"])
def test_the_classes_in_the_manual_pass_their_checks(tmp_path, monkeypatch, name):
    blocks = [code for page in DOCS.glob("how-to/add-*.md") for _, code in code_blocks(page)]
    (tmp_path / f"manual_{name}.py").write_text(next(block for block in blocks if f"class {name}" in block))
    monkeypatch.syspath_prepend(tmp_path)
    # The first three checks start no process.
    assert [result.problem for result in islice(checks(f"manual_{name}:{name}"), 3)] == [None] * 3


def test_a_check_that_does_not_apply_is_reported_as_skipped():
    *_, result = islice(checks("tests.support.plugins:Rota"), 4)
    assert result.description == "keeps the seeds apart" and "separable" in result.skipped


def test_the_example_protocol_is_under_40_lines():
    assert len((EXAMPLES / "sharing.py").read_text().splitlines()) < 40


def test_a_failed_check_is_bad_input(monkeypatch, capsys):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert main(["check", "tests.support.plugins:Flat"]) == 2
    assert "the protocol tests.support.plugins:Flat failed the check" in capsys.readouterr().err


def test_a_check_refuses_a_key_without_effect(capsys):
    assert main(["check", "mate", "learner.decay_to=0.5"]) == 2
    assert "learner.decay_to has no effect" in capsys.readouterr().err


def test_a_check_over_sockets_is_refused_and_not_blamed_on_the_plugin(capsys):
    assert main(["check", "none", "transport=grpc"]) == 2
    assert "a check chooses its own transports" in capsys.readouterr().err
