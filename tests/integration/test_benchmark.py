import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import quidpro
from orchestrator.analysis.benchmark import report, tables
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


def row(name, welfare, *gain):
    measures = {"welfare": [welfare], "bytes_per_step": [0]} | ({"gain": gain} if gain else {})
    return Scores(protocol=name, measures=measures)


def test_a_gain_counts_if_its_interval_is_above_a_tenth_of_one_agents_part_of_the_gap():
    rows = [row("team", 30, 0, 0), row("sure", 20, 1.1, 1.1), row("small", 0, 0.9, 0.9)]
    rows += [row("high", 0, 1, 9), row("low", 0, 0, 1), row("one seed", 0, 9), row("pending", 0)]
    game = Standings(Conditions.model_construct(agents=4), [*rows, row("none", -10)])
    assert list(map(game.is_exploitable, rows)) == [False, True, False, None, None, None, None]
    assert [str(tables.cells(game, one)[4]) for one in rows[1:4]] == ["✗ 1.1", "0.9", "? 5.0 ± 50.8"]
    assert [tables.share(game, one) for one in rows[:3]] == ["100%", "75%", "25%"]
    assert Standings(game.conditions, rows).is_exploitable(rows[1]) is None


def test_the_page_is_well_formed_and_users_text_stays_text(tmp_path, monkeypatch):
    text = '"><i>&amp;'
    sizes = dict.fromkeys(("rank", "agents", "steps", "epochs", "episodes"), 2)
    sizes |= {"response_epochs": 1, "judging_epochs": 1, "seeds": [0, 1]}
    own = row(text, 5, 3, 3).model_copy(update={"warnings": [text], "failures": {"lossy": text}})
    for game in (tmp_path / "a", tmp_path / "b"):
        Conditions(game=text, settings={text: text}, **sizes).write(game)
        for index, one in enumerate([row("none", 0), row("team", 9), own]):
            one.write(game / str(index))
    monkeypatch.setattr(report, "draw_plot", lambda games, png, pdf: png.write_bytes(b"png"))
    report.report(tmp_path, quiet=True)
    html = (tmp_path / "benchmark.html").read_text("utf-8").removeprefix("<!doctype html>")
    # Once its elements without content are closed, the page is also XML, whose parser forgives nothing.
    page = ElementTree.fromstring(re.sub(r"<((?:meta|img) [^>]*)>", r"<\1/>", html))
    assert not page.findall(".//i")
    assert f"{text}: {text}" in [item.text for item in page.iter("li")]
    for table in page.iter("table"):
        assert text in table.itertext()
        assert len({sum(int(cell.get("colspan", 1)) for cell in line) for line in table.iter("tr")}) == 1


def test_measures_hold_for_losses_and_for_welfare_that_falls():
    payoffs = np.array([[1.0, 4, -3, -1, 0], [1, 0, -3, -3, 0]])
    assert equality(payoffs).tolist() == [1, 0.5, 1, 0.75, 1]
    rising = np.minimum(np.arange(50.0), 20) ** 2
    assert epochs_to_final(np.array([rising, 5 - rising])).tolist() == [20, 20]
