import json

import numpy as np
import pytest

import orchestrator
from agent_node.protocols import PROTOCOLS
from orchestrator.cli.app import main
from orchestrator.config import parse_assignments
from orchestrator.experiments.borrowing.agents import check_policy_fits
from orchestrator.experiments.evaluation.preparation import prepare
from orchestrator.storage.checkpoints import Checkpoints
from orchestrator.storage.results import Run
from quidpro.errors import BadInput, RunFailed
from tests.support.runs import plan_for

SMALL = "transport=memory game.steps=4 episodes=8"


@pytest.fixture(scope="module")
def runs(fork_server, tmp_path_factory):
    """In the prisoner's dilemma, agents that have learnt to defect, and others that have learnt nothing."""
    folder = tmp_path_factory.mktemp("trained")
    for name, words in {
        "greedy": "protocol=none learner.lr=0.05 learner.hidden=8 game.gamma=0 epochs=25 seeds=2 seed=4",
        "naive": "protocol=mate epochs=2 seeds=3 "
        "network.outage.agents=1 network.outage.epochs=1 deviants.0=liar",
    }.items():
        orchestrator.run(
            parse_assignments(f"game=ipd {SMALL} {words}".split()), out=folder / name, quiet=True
        )
    return folder


def state_of(path):
    return Checkpoints(path / "checkpoints").latest(pytest.fail).state


def files_of(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


def test_an_evaluation_plays_what_was_learnt_and_leaves_the_trained_run_alone(runs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = files_of(runs / "greedy")
    assert main(["eval", str(runs / "greedy"), "transport=grpc", "epochs=2", "--gif"]) == 0
    played = Run(tmp_path / "evals" / "greedy-1")
    # Mutual defection pays −4 a step, and random play −3.
    assert played.metrics["efficiency"].tolist() == pytest.approx([-16] * 4, abs=0.5)
    assert (played.path / "episode.gif").read_bytes().startswith(b"GIF89a")
    with pytest.raises(BadInput, match="never overwritten"):
        orchestrator.evaluate(runs / "greedy", out=runs / "greedy")
    assert files_of(runs / "greedy") == before
    with pytest.raises(BadInput, match="only `quidpro eval` has its agents"):
        orchestrator.run(played.path / "config.yaml")


def test_an_evaluation_that_lost_its_agents_does_not_play_untrained_ones(runs, tmp_path):
    orchestrator.evaluate(runs / "greedy", out=tmp_path, quiet=True, epochs=1)
    for checkpoint in (tmp_path / "checkpoints").iterdir():
        checkpoint.write_bytes(b"damaged")
    with pytest.raises(RunFailed, match="lost its trained agents"):
        orchestrator.resume(tmp_path, quiet=True, epochs=2)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_protocol_learns_in_an_evaluation(train, tmp_path, protocol):
    trained = train(f"game=conflict {SMALL} protocol={protocol} epochs=2")
    played = orchestrator.evaluate(
        trained, out=tmp_path / "played", quiet=True, epochs=2, network={"loss": 0.2}
    )
    assert played.summary["epochs"] == 2
    np.testing.assert_equal(state_of(played.path), state_of(trained.path))


@pytest.mark.parametrize(("epochs", "bargains"), [(2, False), (3, True)])
def test_a_protocol_stays_in_the_phase_that_its_training_ended_in(train, tmp_path, epochs, bargains):
    trained = train(f"game=pd {SMALL} protocol=contract protocol.explore_epochs=2 epochs={epochs}")
    played = orchestrator.evaluate(trained, out=tmp_path / "played", quiet=True, epochs=4)
    agreed = played.metrics.reindex(columns=["agreement_rate"])["agreement_rate"]
    assert agreed.notna().tolist() == [bargains] * 4


def test_a_defector_from_another_protocol_exploits_its_hosts(runs, tmp_path):
    played = orchestrator.evaluate(
        runs / "naive", out=tmp_path, quiet=True, borrow={1: runs / "greedy"}, deviants={1: "silent"}
    )
    # Against a coin toss, defection earns −1 a step and costs the other 2.5.
    assert played.metrics[["return_0", "return_1"]].mean().tolist() == pytest.approx([-10, -4], abs=1)
    assert played.traffic.query("sender == '1' and receiver == '0'")["messages"].sum() == 0
    assert json.loads((tmp_path / "eval.json").read_text())["borrowed"]["1"]["seeds"] == [4, 5, 4]


@pytest.mark.parametrize(
    ("given", "own", "borrowed"),
    [
        ({"borrow.1": "@+1"}, [0, 1, 2], [1, 2, 0]),
        ({"borrow.1": "@2", "seeds": 2}, [0, 1], [2, 2]),
        ({"borrow.1": "@+1", "seed": 1}, [1], [2]),
    ],
)
def test_seeds_are_paired_as_asked(runs, given, own, borrowed):
    trained = state_of(runs / "naive")
    due = {name: array[own if name.startswith("0/") else borrowed] for name, array in trained.items()}
    np.testing.assert_equal(prepare(runs / "naive", given).state, due)


def test_a_borrowed_agent_stays_where_its_own_training_ended(runs):
    plan = prepare(runs / "naive", {"borrow.1": runs / "greedy"}).plan
    assert [plan.stage(7, role) for role in ("0", "1", "env")] == [2, 25, 2]


def test_a_cut_that_was_over_by_the_end_of_training_does_not_return(runs):
    assert not prepare(runs / "naive", {}).plan.run.network.outage.is_active(1)


def test_a_deviant_stays_one_unless_it_is_let_off(runs):
    assert prepare(runs / "naive", {}).plan.run.deviants == {0: "liar"}
    assert prepare(runs / "naive", {"deviants.0": None}).plan.run.deviants == {}


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("protocol=none", "as they were trained"),
        ("learn=true", "as they were trained"),
        ("seed=3", "has no seed 3"),
        ("seeds=4", "has no seed 3"),
        ("borrow.2=@0", "numbered 0 to 1"),
        ("borrow.0=nowhere", "borrow.0: nowhere is not a run folder"),
        ("borrow.0=greedy@0", "has no seed 0, only 4 to 5"),
        ("borrow.0=@+3", "the same agent"),
        ("netwrok.loss=0.1", "nearest valid key is network.loss"),
    ],
)
def test_a_bad_evaluation_is_refused_before_anything_is_written(runs, tmp_path, monkeypatch, words, reason):
    monkeypatch.chdir(runs)
    with pytest.raises(BadInput, match=reason):
        orchestrator.evaluate("naive", out=tmp_path / "out", **parse_assignments(words.split()))
    assert not (tmp_path / "out").exists()


def test_a_policy_is_refused_where_it_would_mean_something_else(train, runs):
    coin, gifts = train(f"{SMALL} epochs=1"), train(f"game=ipd {SMALL} protocol=gifting epochs=1")
    for trained, given, reason in [
        (coin.path, {"game.size": 4}, "trained with observation sizes"),
        (runs / "naive", {"borrow.0": coin}, "trained with game coin"),
        (runs / "naive", {"borrow.0": gifts}, "gifting changes what an agent sees or does"),
    ]:
        with pytest.raises(BadInput, match=reason):
            prepare(trained, given)


@pytest.mark.parametrize(
    ("change", "reason"),
    [("autoscale_inputs=false", "game.autoscale_ranges"), ("picture_layout=channels-first", "channels-last")],
)
def test_a_policy_is_refused_inputs_that_mean_something_else(change, reason):
    words = "game=tests.support.zoo:Picture"
    with pytest.raises(BadInput, match=f"trained with .*{reason}"):
        check_policy_fits(plan_for(words), plan_for(f"{words} game.{change}"))


@pytest.mark.parametrize("word", ["gif=true", "out=x", "quiet=1"])
def test_an_option_typed_as_a_setting_is_refused(runs, capsys, word):
    assert main(["eval", str(runs / "naive"), word]) == 2
    assert "is not a setting" in capsys.readouterr().err


def test_an_outside_game_may_be_played_for_longer_or_shorter(train):
    trained = train(
        "game=pettingzoo.classic.rps.rps:parallel_env game.max_cycles=4 transport=memory epochs=1"
    )
    longer, shorter = (
        prepare(trained.path, given).plan for given in ({"game.max_cycles": 9}, {"game.steps": 2})
    )
    assert (longer.game.steps, shorter.game.steps, shorter.run.game.options["truncate"]) == (9, 2, True)


def test_an_evaluation_that_the_machine_cannot_serve_leaves_no_folder(runs, tmp_path):
    with pytest.raises(BadInput, match=r"mqtt\.ca_file"):
        broker = {"url": "mqtts://localhost", "ca_file": str(tmp_path / "missing.pem")}
        orchestrator.evaluate(runs / "greedy", out=tmp_path / "out", transport="mqtt", mqtt=broker)
    assert not (tmp_path / "out").exists()
