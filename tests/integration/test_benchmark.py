import numpy as np
import pandas as pd
import pytest

import quidpro
from orchestrator.analysis.benchmark import tables
from orchestrator.analysis.benchmark.records import Conditions, Scores
from orchestrator.analysis.benchmark.standings import Standings
from orchestrator.cli.app import main
from orchestrator.experiments.batch import Job
from orchestrator.experiments.benchmarking.measures import epochs_to_final, equality, measure
from orchestrator.experiments.benchmarking.sizes import default_games, shortened_schedules, size_game
from quidpro import BadInput
from tests.support.runs import plan_for

SMALL = {"game": "public-goods", "agents": 2, "epochs": 3, "episodes": 4, "seeds": 2}


def test_rows_are_added_one_by_one_and_a_failure_ends_only_its_own(fork_server, tmp_path, capsys):
    broken, picky = "tests.support.unfit:Broken", "tests.support.unfit:Picky"
    words = [f"{key}={value}" for key, value in SMALL.items()]
    assert main(["benchmark", broken, f"protocol={picky}", *words, "--out", str(tmp_path)]) == 1
    assert "cannot serve" in capsys.readouterr().out
    none = tmp_path / "public-goods/none"
    written = (none / "trained/summary.json").stat().st_mtime_ns

    # Gifting has no exact gain, so its cheat is learnt.
    scores = quidpro.benchmark(protocol="gifting", out=tmp_path, quiet=True, **SMALL).set_index("protocol")
    assert (none / "trained/summary.json").stat().st_mtime_ns == written
    statuses = dict.fromkeys(["none", "team", "gifting"], "done") | {broken: "failed", picky: "cannot serve"}
    assert scores["status"].to_dict() == statuses
    assert scores.loc[["none", "gifting"], "exact"].tolist() == [True, False]
    assert not (none / "lossy").exists()
    assert scores.loc["none", "lossy_welfare"] == scores.loc["none", "welfare"]

    gifting, row = tmp_path / "public-goods/gifting", scores.loc["gifting"]
    trained, lossy = quidpro.Run(gifting / "trained").metrics, quidpro.Run(gifting / "lossy")
    assert lossy.config["network.loss"] == 0.2
    assert row["lossy_welfare"] == pytest.approx(lossy.metrics.query("epoch == 3")["efficiency"].mean())
    assert row["bytes_per_step"] == pytest.approx(trained["payload_bytes"].mean() / SMALL["episodes"])
    assert row["gain"] == pytest.approx(pd.read_csv(gifting / "exploit/exploit.csv")["gain"].mean())
    assert "&lt;b&gt;out | of luck" in (tmp_path / "benchmark.html").read_text()
    assert r"\<b\>out \| of luck" in (tmp_path / "benchmark.md").read_text()
    with pytest.raises(BadInput, match="begun with epochs=3"):
        quidpro.benchmark(out=tmp_path, **SMALL | {"epochs": 4})


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"protocol": "mtae"}, "Did you mean 'mate'"),
        ({"protocol": {"name": "mate", "tokn": 2}}, "protocol.tokn"),
        ({"learner": "ppo"}, "name the protocols"),
        ({"agents": [2, 3]}, "all rows share it"),
        ({"network": {"loss": 0.5}}, "the benchmark itself"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(settings, words, tmp_path):
    with pytest.raises(BadInput, match=words):
        quidpro.benchmark(out=tmp_path / "out", **SMALL | settings)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("quick", [False, True])
def test_every_size_can_be_played(quick):
    for name in default_games(quick):
        assert size_game(name, {}, quick).conditions.seeds == [100, 101, 102]


def test_a_profiles_schedule_ends_with_the_training_unless_it_is_given():
    given = {"game": "cleanup", "profile": "tuned", "epochs": 300}
    assert shortened_schedules(given | {"protocol": "mate"}) == {}
    assert shortened_schedules(given | {"protocol": "dcl"}) == {"learner.entropy_epochs": 300}
    assert shortened_schedules(given | {"protocol": "lio"}) == {"learner.decay_epochs": 300}
    assert shortened_schedules(given | {"protocol": "lio", "learner.decay_epochs": 500}) == {}


def test_practice_episodes_do_not_lower_the_cost_of_a_step(train):
    words = "game=ipd game.steps=2 protocol=pact epochs=1 episodes=10 transport=memory"
    # Two agents each send a proposal and a commitment, for two steps.
    assert measure(Job("", plan_for(words), train(words).path))["bytes_per_step"] == pytest.approx([2])


def test_a_gain_counts_above_a_tenth_of_one_agents_part_of_the_gap():
    def row(name, welfare, *gain):
        return Scores(protocol=name, measures={"welfare": [welfare]} | ({"gain": gain} if gain else {}))

    rows = [row("team", 30, 0), row("a", 20, 0.1, 2.1), row("b", 0, 0.9), row("c", 0), row("none", -10, 0)]
    game = Standings(Conditions.model_construct(agents=4), rows)
    assert list(map(game.is_exploitable, rows)) == [False, True, False, None, False]
    assert [tables.share(game, one) for one in rows] == ["100%", "75%", "25%", "25%", "0%"]
    assert Standings(game.conditions, rows[1:]).is_exploitable(rows[1]) is None


def test_measures_hold_for_losses_and_for_welfare_that_falls():
    payoffs = np.array([[1.0, 4, -3, -1, 0], [1, 0, -3, -3, 0]])
    assert equality(payoffs).tolist() == [1, 0.5, 1, 0.75, 1]
    rising = np.minimum(np.arange(50.0), 20) ** 2
    assert epochs_to_final(np.array([rising, 5 - rising])).tolist() == [20, 20]
