"""Runs that end without an error and without a useful result say so, and no others do."""

from pathlib import Path

import numpy as np
import pytest

import orchestrator
from agent_node.protocols import Protocol
from env_server.games.coin import Coin
from quidpro.errors import BadInput

TINY = "transport=memory episodes=4 epochs=6"
IPD = f"{TINY} game=ipd game.steps=10"


class Bonus(Protocol):
    """Doubles the positive rewards, of which `ipd` has none."""

    windowed = True

    async def shape(self, window):
        return window.rewards + np.maximum(window.rewards, 0)


class Dictator(Protocol):
    """Acts without a message, and leaves the rewards as they are."""

    async def act(self, rollout, step):
        return 0 * await super().act(rollout, step)


class Forced(Coin):
    """Leaves one legal action."""

    def action_masks(self):
        return np.broadcast_to(np.arange(4) == 1, (*self.positions.shape, 4))


class Tidy(Coin):
    def figures(self):
        return {"entropy": np.full_like(super().figures()["own_coin_rate"], 100)}


@pytest.mark.parametrize(
    ("words", "warning"),
    [
        (f"{IPD} protocol=si-mate", "protocol=si-mate never acted in 6 epoch(s)"),
        (f"{IPD} protocol={__name__}:Bonus", ":Bonus never acted"),
        (f"{IPD} protocol=gifting protocol.kind=budget", "it sent no message"),
        (f"{TINY} game=pd protocol=dcl network.loss=1", "no deal was struck"),
        (f"{IPD} protocol=mate learner.lr=1000", "diverged in seed 0: critic_loss exploded"),
        (f"{IPD} protocol=none learner=ppo learner.lr=1000", "diverged in seed 0: entropy fell"),
        (f"{IPD} protocol=none learner=ppo learner.critic_lr=1000", "critic_loss exploded"),
        (f"{TINY} game=pd protocol=mediator protocol.lr=1000", "mediator_entropy fell"),
        (f"{TINY} game=pd protocol=dcl learner.lr=1000", "diverged in seed 0: entropy fell"),
    ],
)
def test_a_useless_run_says_so_even_when_quiet(train, capsys, words, warning):
    assert warning in " ".join(train(words).summary["warnings"])
    assert warning in capsys.readouterr().err


@pytest.mark.parametrize(
    "words",
    [
        f"{IPD} protocol=none",
        f"{IPD} protocol=mate",
        f"{IPD} protocol=si-mate learn=false",
        f"{IPD} protocol={__name__}:Dictator",
        f"{TINY} game=pd protocol=dcl",
        f"{TINY} game=pd protocol=contract",
        f"{TINY} game={__name__}:Forced game.steps=4 protocol=none",
    ],
)
def test_a_sound_run_says_nothing(train, capsys, words):
    assert train(words).summary["warnings"] == [] and not capsys.readouterr().err


def test_a_sweep_and_its_report_name_the_run(fork_server, tmp_path, capsys):
    settings = {"game": "ipd", "game.steps": 4, "transport": "memory", "protocol": ["none", "si-mate"]}
    for _ in range(2):
        done = orchestrator.sweep(settings, epochs=2, out=tmp_path, quiet=True)
        (said,) = capsys.readouterr().err.splitlines()
        assert said.startswith("Warning: protocol=si-mate: protocol=si-mate never acted")
    assert said.removeprefix("Warning: ") in orchestrator.report(done).read_text().replace("&#39;", "'")


@pytest.mark.parametrize("transport", ["memory", "grpc"])
def test_a_name_that_the_game_and_the_agents_both_log_gets_two_columns(train, transport):
    metrics = train(f"game={__name__}:Tidy game.steps=4 protocol=none epochs=1 transport={transport}").metrics
    assert metrics["entropy"].item() == 100
    assert metrics["agents_entropy"].item() == pytest.approx(np.log(4), abs=0.05)


LATE = """
from env_server.games.coin import Coin

class Late(Coin):
    def figures(self):
        from late_parts import bonus
        return {"bonus": 0 * super().figures()["own_coin_rate"] + bonus.SIZE}
"""


def test_an_edit_to_what_a_method_imports_stops_a_sweep_and_is_recorded_by_a_resume(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    # A fork server of its own, which has this working folder.
    monkeypatch.setattr("orchestrator.launchers.local.fork_client._shared", [])
    Path("late.py").write_text(LATE)
    Path("late_parts").mkdir()
    Path("late_parts/bonus.py").write_text("from late_size import SIZE")
    Path("late_size.py").write_text("SIZE = 1")
    settings = {"game": "late:Late", "game.steps": 4, "protocol": "none", "transport": "memory"}
    run = orchestrator.run(settings, epochs=1, out="sweep/run", quiet=True)
    Path("late_size.py").write_text("SIZE = 22")
    with pytest.raises(BadInput, match=r"^late_size\.py has changed"):
        orchestrator.sweep(settings, epochs=2, out="sweep")
    for epochs in (2, 3):
        orchestrator.resume(run, epochs=epochs, quiet=True)
        assert run.summary["edits"] == [{"files": ["late_size.py"], "epoch": 1}]
        assert "late_size.py was edited, and the epochs after 1" in capsys.readouterr().err
