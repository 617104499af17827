import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from orchestrator.analysis.overhead.table import drifting_keys, growth_exponent, tabulate
from orchestrator.cli import app
from orchestrator.config.grid import parse_axes
from orchestrator.experiments.overhead import with_new_agents, with_trained_agents
from orchestrator.storage.checkpoints import Checkpoints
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
    return [trial.plan.run for trial in with_new_agents(None, parse_axes(words.split()))]


def test_improvements_are_one_for_each_neighbour_and_step(tmp_path, capsys):
    words = "agents=2,3,4,8,16,32 protocol=si-mate transport=memory game.steps=2 epochs=1 learner=random"
    rows = overhead(words, tmp_path).query("kind == 'improvement'")
    full, ring = (rows[rows["topology"] == topology] for topology in ("full", "ring"))
    assert full["messages_per_agent_step"].tolist() == [1, 2, 3, 7, 15, 31]
    assert ring["messages_per_agent_step"].tolist() == [1, 2, 2, 2, 2, 2]
    assert full["messages_total"].tolist() == [2 * n * (n - 1) for n in full["agents"]]
    assert full["messages_exponent"].tolist() == pytest.approx([1] * 6)
    assert ring["messages_exponent"].isna().all()
    assert full["neighbours"].tolist() == [1, 2, 3, 7, 15, 31]
    assert full["payload_bytes_per_agent_step"].tolist() == [4, 8, 12, 28, 60, 124]
    assert full["rounds_per_step"].tolist() == [1] * 6
    assert rows[["bytes_total", "socket_bytes_total"]].isna().all(axis=None)
    printed = capsys.readouterr()
    assert "began untrained" in printed.out and "Keeping game.size=9" in printed.err
    assert {Run(Path(folder)).config["game.size"] for folder in rows["run"]} == {9}
    assert (tmp_path / "overhead.png").read_bytes().startswith(b"\x89PNG")


def test_neither_a_bargain_nor_a_practice_episode_counts_as_steps_of_the_peers(tmp_path):
    run = Run(play("game=ipd game.steps=2 protocol=pact episodes=2 epochs=1 transport=memory", tmp_path))
    rows = tabulate([run]).set_index("kind")
    assert rows.loc[["peers", "env"], "steps"].tolist() == [2, 4]
    # A proposal and a commitment, for two steps.
    assert rows.loc["peers", ["rounds_per_step", "messages_per_agent_step"]].tolist() == [1, 1]
    seconds = Checkpoints(tmp_path / "checkpoints").latest(print).totals.train_seconds
    assert rows.loc["peers", "ms_per_step"] == pytest.approx(1e3 * seconds / 2)


def test_a_mesh_and_a_broker_are_measured_beside_mate(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("orchestrator.analysis.overhead.report.usable_cores", lambda: 3)
    rows = overhead("agents=3 network.topology=full game.steps=5 epochs=2", tmp_path)
    peers = rows.query("kind == 'peers'").set_index(["protocol", "transport"])
    # To two peers in each round. Through a broker: one publish or two, and two deliveries.
    frames = {("mate", "grpc"): 4, ("si-mate", "grpc"): 6, ("mate", "mqtt"): 7, ("si-mate", "mqtt"): 10}
    assert peers["frames_per_agent_step"].to_dict() == frames
    assert peers["frames_over_mate"]["si-mate"].tolist() == pytest.approx([6 / 4, 10 / 7])
    assert peers["rounds_per_step"].tolist() == [2, 2, 3, 3]
    assert peers["rounds_over_mate"].tolist() == [1, 1, 1.5, 1.5]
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
    assert (row.trained_for, row.learn, row.seeds, row.episodes, row.steps) == (2, False, 1, 1, 44)
    assert "had been trained for 2 epochs" in capsys.readouterr().out


def test_agents_are_trained_once_for_all_networks_and_then_measured(tmp_path):
    words = "agents=2 protocol=mate network.topology=full transport=memory game.steps=3 epochs=2 learn=false"
    words += " drift.schedule=linear-increase"
    rows = overhead(f"{words} network.delay_ms=0,20 --train 2", tmp_path).query("kind == 'peers'")
    (trained,) = map(Run, (tmp_path / "trained").glob("*/"))
    assert (trained.config["episodes"], trained.config["network.delay_ms"]) == (10, 0)
    assert trained.config["drift.schedule"] == "linear-increase"
    learnt = Checkpoints(trained.path / "checkpoints").latest(print).state
    for folder in rows["run"]:
        played = Checkpoints(Path(folder, "checkpoints")).latest(print).state
        assert learnt and all(np.array_equal(played[name], array) for name, array in learnt.items())
    assert rows["trained_for"].tolist() == [2, 2]
    assert rows["variant"].fillna("").tolist() == ["", "network.delay_ms=20"]


def test_the_time_of_a_step_leaves_out_the_first_epoch(tmp_path):
    folder = play(f"{TINY} epochs=3 seeds=2 transport=memory", tmp_path)
    totals = Checkpoints(folder / "checkpoints").latest(print).totals
    assert 0 < totals.first_epoch_seconds < totals.train_seconds
    later_ms = 1e3 * (totals.train_seconds - totals.first_epoch_seconds)
    assert peer_rows(folder)["ms_per_step"].tolist() == pytest.approx([later_ms / (2 * 4)])


def peer_rows(*folders):
    return tabulate([Run(folder) for folder in folders]).query("kind == 'peers'")


def test_a_key_for_trained_agents_is_left_out_where_it_is_idle_and_refused_if_everywhere(tmp_path):
    play(f"{TINY} epochs=1 transport=memory", tmp_path)
    trials = with_trained_agents([str(tmp_path)], parse_axes(["mqtt.broker=mosquitto,amqtt"]))
    assert [trial.label.partition(" ")[2] for trial in trials] == [
        "transport=grpc",
        "transport=mqtt mqtt.broker=mosquitto",
        "transport=mqtt mqtt.broker=amqtt",
    ]
    with pytest.raises(BadInput, match="does not apply to transport=grpc"):
        with_trained_agents([str(tmp_path)], parse_axes(["mqtt.broker=mosquitto,amqtt", "transport=grpc"]))


def test_a_run_that_spent_some_epochs_in_memory_names_both_transports_and_has_no_bytes(tmp_path):
    play(f"{TINY} epochs=1 transport=memory", tmp_path)
    rows = peer_rows(play(f"{TINY} epochs=2 transport=mqtt", tmp_path))
    assert rows["transport"].tolist() == ["memory+mqtt"]
    # Three rounds, whose frames two episodes share. In the second epoch each takes two hops.
    assert rows["frames_per_agent_step"].tolist() == [3 / 2 * 1.5]
    totals = Checkpoints(tmp_path / "checkpoints").latest(print).totals
    later_ms = 1e3 * (totals.train_seconds - totals.first_epoch_seconds)
    assert rows["ms_per_step"].tolist() == pytest.approx([later_ms / 4])
    assert rows.filter(regex="^(socket_|uplink_)?bytes").isna().all(axis=None)


def test_socket_bytes_are_unknown_where_a_connection_went_unread(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "format-1", tmp_path / "run")
    summary = Run(folder).summary
    summary["socket_bytes"] = [row for row in summary["socket_bytes"] if "env" in row.values()]
    (folder / "summary.json").write_text(json.dumps(summary))
    sockets = tabulate([Run(folder)]).set_index("kind")["socket_bytes_total"]
    assert pd.isna(sockets["peers"]) and sockets["env"] == 10528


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
    play(f"{TINY} epochs=1 transport=memory protocol=mate", tmp_path / "smaller")
    assert drifting_keys([Run(tmp_path / name) for name in cases]) == []
    assert drifting_keys([Run(tmp_path / name) for name in (cases[2], "smaller")]) == ["game.size"]


def test_a_regular_graph_is_fitted_over_its_degrees(tmp_path):
    words = "game.steps=2 epochs=1 transport=memory learner=random agents=4 network.topology=regular"
    folders = [play(f"{words} network.degree={degree}", tmp_path / degree) for degree in "23"]
    assert peer_rows(*folders)["frames_exponent"].tolist() == pytest.approx([1, 1])


def test_a_run_is_compared_with_the_one_run_of_mate_that_is_like_it(tmp_path):
    words = "game.steps=2 episodes=1 epochs=1 transport=memory learn=false"
    cases = [
        "mate learner.hidden=2",
        "mate learner.hidden=4",
        "drive learner.hidden=4",
        "drive learner.hidden=8",
    ]
    folders = [play(f"{words} protocol={case}", tmp_path / case) for case in cases]
    rows = peer_rows(*folders)
    alike, unlike, small, large = rows["ms_per_step"]
    assert rows["ms_over_mate"].tolist() == pytest.approx([alike / large, np.nan, 1, 1], nan_ok=True)
    assert peer_rows(folders[0], folders[3])["ms_over_mate"].tolist() == pytest.approx([unlike / small, 1])


def test_a_network_is_named_by_all_that_sets_it_apart_and_has_a_curve_of_its_own(tmp_path):
    words = "game.steps=2 epochs=1 transport=memory learner=random protocol=mate game.size=4"
    late = "network.deadline_ms=0 network.stragglers.agents=1 network.stragglers.delay_ms=9"
    rows = peer_rows(play(words, tmp_path / "perfect"), play(f"{words} agents=3 {late}", tmp_path / "late"))
    assert rows["variant"].tolist() == ["", late]
    assert rows["frames_exponent"].isna().all()


def test_by_default_a_frame_holds_one_message_at_most():
    runs = trials("")
    assert len(runs) == 40
    assert {(run.seeds, run.episodes, run.network.window, run.epochs) for run in runs} == {(1, 1, 1, 2)}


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


def test_the_exponent_is_fitted_to_runs_with_traffic_whose_neighbours_differ():
    neighbours = pd.Series([1, 3, 7, 15])
    assert growth_exponent(neighbours, pd.Series([0, 5 * 3**2, 5 * 7**2, 5 * 15**2])) == pytest.approx(2)
    assert pd.isna(growth_exponent(neighbours, pd.Series([0, 0, 0, 5])))
    assert pd.isna(growth_exponent(pd.Series([2, 2, 2]), pd.Series([4, 4, 4])))
