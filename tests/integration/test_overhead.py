import pandas as pd
import pytest

from orchestrator.analysis.overhead.table import growth_exponent, tabulate
from orchestrator.cli import app
from orchestrator.config.grid import parse_axes
from orchestrator.experiments.overhead import fresh_trials, trained_trials
from orchestrator.storage.results import Run
from quidpro.errors import BadInput
from tests.support.failures import TINY, play

pytestmark = pytest.mark.usefixtures("fork_server")


@pytest.fixture(autouse=True)
def keep_signal_handlers(monkeypatch):
    monkeypatch.setattr(app.signal, "signal", lambda *_: None)


def overhead(words, out):
    assert app.main(["overhead", *words.split(), "--out", str(out)]) == 0
    return pd.read_csv(out / "overhead.csv")


def trials(words):
    return [trial.plan.run for trial in fresh_trials(None, parse_axes(words.split()))]


def test_improvements_are_one_for_each_neighbour_and_step(tmp_path, capsys):
    words = "agents=2,3,4,8,16,32 protocol=si-mate transport=memory game.steps=2 epochs=1 learner=random"
    rows = overhead(words, tmp_path).query("kind == 'improvement'")
    full, ring = (rows[rows["topology"] == topology] for topology in ("full", "ring"))
    assert full["messages_per_agent_step"].tolist() == [1, 2, 3, 7, 15, 31]
    assert ring["messages_per_agent_step"].tolist() == [1, 2, 2, 2, 2, 2]
    assert full["messages_total"].tolist() == [2 * n * (n - 1) for n in full["agents"]]
    assert full["messages_exponent"].tolist() == pytest.approx([2.07] * 6, abs=0.01)
    assert ring["messages_exponent"].tolist() == pytest.approx([1] * 6)
    assert rows[["bytes_total", "socket_bytes_total"]].isna().all(axis=None)
    assert "began untrained" in capsys.readouterr().out
    assert (tmp_path / "overhead.png").read_bytes().startswith(b"\x89PNG")


def test_a_mesh_and_a_broker_are_measured_beside_mate(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("orchestrator.analysis.overhead.report.usable_cores", lambda: 3)
    rows = overhead("agents=3 network.topology=full game.steps=5 epochs=2", tmp_path)
    peers = rows.query("kind == 'peers'").set_index(["protocol", "transport"])
    # To two peers in each round. Through a broker: one publish or two, and two deliveries.
    frames = {("mate", "grpc"): 4, ("si-mate", "grpc"): 6, ("mate", "mqtt"): 7, ("si-mate", "mqtt"): 10}
    assert peers["frames_per_agent_step"].to_dict() == frames
    assert peers["frames_over_mate"]["si-mate"].tolist() == pytest.approx([6 / 4, 10 / 7])
    assert (peers["round_ms_median"] <= peers["round_ms_p99"]).all()
    assert rows.query("kind == 'env' and transport == 'grpc'")["frames_total"].tolist() == [3 * 2 * 11] * 2
    assert not (peers["socket_bytes_total"] <= peers["bytes_total"]).any()
    assert "the processes outnumber this machine's 3 cores" in capsys.readouterr().out

    assert app.main(["overhead", "agents=2", "--out", str(tmp_path)]) == app.BAD_INPUT
    assert "never overwritten" in capsys.readouterr().err


def test_a_finished_run_is_measured_as_it_was_recorded_or_by_playing_its_agents(tmp_path, capsys):
    for token in (1, 2):
        play(
            f"{TINY} protocol=mate protocol.token={token} seeds=3 epochs=2 transport=memory",
            tmp_path / f"{token}",
        )
    (tmp_path / "unbegun" / "checkpoints").mkdir(parents=True)
    (tmp_path / "unbegun" / "config.yaml").write_bytes((tmp_path / "1" / "config.yaml").read_bytes())
    recorded = overhead(f"--recorded {tmp_path}", tmp_path / "recorded").query("kind == 'peers'")
    assert recorded["variant"].tolist() == ["protocol.token=1", "protocol.token=2"]
    assert recorded["steps"].tolist() == [4 * 2 * 3 * 2] * 2
    assert recorded["messages_total"].iloc[0] == pd.read_csv(tmp_path / "1/metrics.csv")["messages"].sum()

    assert app.main(["overhead", "--recorded", f"{tmp_path}/1", "--out", f"{tmp_path}/recorded"]) == 2
    assert "never overwritten" in capsys.readouterr().err

    (row,) = (
        overhead(f"{tmp_path}/1 transport=grpc", tmp_path / "played").query("kind == 'peers'").itertuples()
    )
    assert (row.trained_for, row.learn, row.seeds, row.episodes, row.steps) == (2, False, 1, 1, 40)
    assert "had been trained for 2 epochs" in capsys.readouterr().out


def peer_rows(*folders):
    return tabulate([Run(folder) for folder in folders]).query("kind == 'peers'")


def test_a_key_for_trained_agents_is_left_out_where_it_is_idle_and_refused_if_everywhere(tmp_path):
    play(f"{TINY} epochs=1 transport=memory", tmp_path)
    trials = trained_trials([str(tmp_path)], parse_axes(["mqtt.broker=mosquitto,amqtt"]))
    assert [trial.label.partition(" ")[2] for trial in trials] == [
        "transport=grpc",
        "transport=mqtt mqtt.broker=mosquitto",
        "transport=mqtt mqtt.broker=amqtt",
    ]
    with pytest.raises(BadInput, match="does not apply to transport=grpc"):
        trained_trials([str(tmp_path)], parse_axes(["mqtt.broker=mosquitto,amqtt", "transport=grpc"]))


def test_a_run_that_spent_some_epochs_in_memory_has_no_bytes(tmp_path):
    play(f"{TINY} epochs=1 transport=memory", tmp_path)
    rows = peer_rows(play(f"{TINY} epochs=2 transport=grpc", tmp_path))
    # Three rounds, whose frames two episodes share.
    assert rows["frames_per_agent_step"].tolist() == [3 / 2]
    assert rows.filter(like="bytes").isna().all(axis=None)


def test_steps_are_those_of_the_agent_that_stays_longest(tmp_path):
    folder = play("game=tests.support.games:Relay epochs=1 episodes=1 transport=memory", tmp_path)
    actions = Run(folder).traffic.query("kind == 'action'")["messages"].tolist()
    assert peer_rows(folder)["steps"].tolist() == [actions[2]] and actions[0] < actions[2]


def test_runs_that_fill_their_frames_differently_are_not_compared(tmp_path):
    cases = ["protocol=mate network.window=episode", "protocol=si-mate", "protocol=mate agents=3"]
    rows = peer_rows(*(play(f"{TINY} epochs=1 transport=memory {case}", tmp_path / case) for case in cases))
    assert rows["variant"].tolist() == ["network.window=1", "network.window=episode", "network.window=1"]
    assert rows["frames_exponent"].isna().all()
    assert rows.query("protocol == 'si-mate'")["frames_over_mate"].isna().tolist() == [True]


def test_by_default_a_frame_holds_one_message_at_most():
    runs = trials("")
    assert len(runs) == 40
    assert {(run.seeds, run.episodes, run.network.window, run.epochs) for run in runs} == {(1, 1, 1, 1)}


def test_combinations_that_cannot_be_played_are_left_out_and_said_to_be(capsys):
    runs = trials("agents=4 protocol=mate,dcl transport=grpc")
    assert [(run.network.topology, run.protocol.name) for run in runs] == [
        ("full", "mate"),
        ("full", "dcl"),
        ("ring", "mate"),
    ]
    assert "Leaving out 1 of 4" in capsys.readouterr().err
    assert {run.agents for run in trials("game=ipd")} == {2}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("agents=4 protocol=dcl network.topology=ring", "must be full"),
        ("transport=grpc,mqqt", "Did you mean 'mqtt'"),
        ("agents=1,4", "agents=1"),
        ("agent=4", "nearest valid key is agents"),
    ],
)
def test_a_typed_value_that_fits_no_combination_is_refused(words, cause):
    with pytest.raises(BadInput, match=cause):
        trials(words)


def test_the_exponent_is_fitted_to_the_largest_sizes_with_traffic():
    agents = pd.Series([2, 4, 8, 16])
    assert growth_exponent(agents, pd.Series([999, 3 * 4**2, 3 * 8**2, 3 * 16**2])) == pytest.approx(2)
    assert pd.isna(growth_exponent(agents, pd.Series([0, 0, 0, 5])))
