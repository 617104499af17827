"""`quidpro tune`, with real workers."""

import itertools
import re
import sys

import numpy as np
import pandas as pd
import pytest

import quidpro
from orchestrator.cli.app import main
from orchestrator.config.grid import parse_axes
from orchestrator.experiments.tuning.objective import Objective
from orchestrator.experiments.tuning.record import SearchRecord, Trial
from orchestrator.experiments.tuning.search import Search
from orchestrator.experiments.tuning.space import Space
from quidpro import BadInput, Range, Run, RunFailed
from tests.support.runs import metrics_bytes

pytestmark = pytest.mark.usefixtures("fork_server")

TINY = {"game": "ipd", "game.steps": 2, "episodes": 1, "epochs": 4, "learner": "random"}


def tune(out, slowness, **options):
    """Rewards drift by 0, 1, 2 and 3 times 1 / `slowness`, so each trial's score is known."""
    defaults = {"metric": "drift_factor", "fresh_seeds": 2, "cores": 1, "quiet": True}
    drift = {"schedule": "linear-increase", "epochs": slowness}
    return quidpro.tune(TINY, protocol="none", drift=drift, out=out, **defaults | options)


def test_a_search_survives_ctrl_c_prunes_and_tests_its_winner_on_fresh_seeds(tmp_path):
    calls = itertools.count(1)

    def interrupt(result):
        if next(calls) == 6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tune(tmp_path, Range(1, 100), trials=3, on_epoch=interrupt)
    assert Run(tmp_path / "trials/2").summary["status"] == "interrupted"
    seen = []
    found = tune(tmp_path, Range(1, 100), trials=8, on_epoch=seen.append)
    assert (seen[0].run.path.name, seen[0].epoch) == ("2", 3)

    trials = found.trials
    assert trials["trial"].tolist() == list(range(1, 9))
    assert np.allclose(trials["score"], 1 + (trials["epochs"] - 1) / 2 / trials["drift.epochs"])
    for index, trial in trials.iterrows():
        finished = trials[:index].query("status == 'done'")["drift.epochs"]
        lags = len(finished) >= 5 and 1 / trial["drift.epochs"] < (1 / finished).median()
        assert (trial["status"], trial["epochs"]) == (("pruned", 2) if lags else ("done", 4))
    assert "pruned" in set(trials["status"])

    best = trials["drift.epochs"].min()
    assert found.best == {"drift.epochs": best}
    assert found.result.index.tolist() == [1, 2]
    assert np.allclose(found.result[["tuned", "untuned"]], [1 + 1.5 / best, 1 + 1.5 / 1000])
    again = quidpro.run(found.path / "best.yaml", seed=1, seeds=2, out=tmp_path / "again", quiet=True)
    assert metrics_bytes(again) == metrics_bytes(found.tuned)

    for change, complaint in [({"episodes": 2}, "episodes=1"), ({"last": 2}, "--last=50")]:
        with pytest.raises(BadInput, match=f"holds a search with {complaint}"):
            tune(tmp_path, Range(1, 100), **change)
    with pytest.raises(BadInput, match=r"drift.epochs=1..100, and this one has drift.epochs=1..50"):
        tune(tmp_path, Range(1, 50))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("score", "pruned"), [(1, True), (2, False)])
def test_a_trial_that_lags_is_spared_while_its_pace_would_let_it_catch_up(tmp_path, sign, score, pruned):
    record, draw = SearchRecord(tmp_path, {}, {}), {"learner.layers": 0}
    record.trials = [Trial(n, draw, {}, "done", 10 * sign, checks=[10 * sign] * 6) for n in range(1, 6)]
    record.trials.append(trial := Trial(6, draw, {}))
    space = Space(None, {"learner.layers": [1, 2]})
    search = Search(space, Objective("level", 1, minimise=sign < 0), record, 0, prune=True, hook=None)
    metrics = pd.DataFrame({"seed": 0, "level": [0, 0, 0, 0, score * sign]})
    assert [search._report(trial, metrics, epoch) for epoch in (4, 5)] == [False, pruned]


def test_the_command_goes_past_a_failed_trial_and_tries_no_settings_twice(tmp_path, capsys):
    words = [f"{key}={value}" for key, value in TINY.items()]
    words += [
        "protocol=tests.support.dial:Dial",
        "protocol.level=-1,2,3.5",
        "--metric",
        "level",
        "--minimise",
    ]
    assert main(["tune", *words, "--fresh-seeds", "1", "--out", str(tmp_path)]) == 0
    printed = capsys.readouterr()
    assert "protocol.level=-1: failed: level is undefined" in printed.err
    assert "No untried settings are left after 3 trials" in printed.err
    assert re.search(r"(?m) 2\.000 +2 *$", printed.out)
    assert "The winner is protocol.level=2\n" in printed.out


def test_a_wrong_metric_is_refused_and_a_search_without_a_success_says_why(tmp_path):
    with pytest.raises(BadInput, match=r"--metric drift: .* drift_factor"):
        tune(tmp_path, [1, 2], metric="drift")
    with pytest.raises(RunFailed, match=r"(?s)no trial succeeded, and 1 failed.*ZeroDivisionError"):
        tune(tmp_path, [1, 2], metric="efficiency", trials=1, on_epoch=lambda result: 1 / 0)


def test_a_range_takes_its_settings_type_and_a_key_is_left_out_where_it_is_idle():
    words = "protocol=mate,si-mate protocol.token=1..2 learner.hidden=8..64:log"
    space = Space(None, parse_axes(words.split()))
    assert [str(space.searched[key]) for key in ("protocol.token", "learner.hidden")] == [
        "1.0..2.0",
        "8..64:log",
    ]
    assert space.chosen({"protocol": 0, "protocol.token": 1.23456}) == {
        "protocol": "mate",
        "protocol.token": 1.23,
    }
    assert space.chosen({"protocol": 1, "protocol.token": 1.23456}) == {"protocol": "si-mate"}


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("learner.lr=0.1", "nothing to search"),
        ("learner.lr=0.1..0.01", "from a lower number to a higher one"),
        ("learner.entropy=0..1:log", "must begin above 0"),
        ("learner.lr=0.1..1:ln", "LOW..HIGH:log"),
        ("learner.lr=0.1..x", "must be numbers"),
        ("learner.lr=0.1..1,2", "not both"),
        ("learner.gae_lambda=0..2 learner.layers=1,2", "less than or equal to 1"),
        ("learner.layers=1,-1,2", "greater than or equal to 0"),
        ("learner.rl=0.1..1", "is not a setting"),
        ("protocol=none protocol.token=1..2", "does not apply to protocol=none"),
        ("seed=0..9", "the same in every trial"),
        ("profile=paper,tuned", "by default with profile=tuned, and 5000 with profile=paper"),
        ("transport=grpc,memory", "changes no result"),
        ("learner.layers=1,2 trials=5", "--help"),
        ("learner.layers=1,2 --trials 0", "--trials 0"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(words, complaint, tmp_path, capsys):
    assert main(["tune", *words.split(), "--out", str(tmp_path / "out")]) == 2
    assert complaint in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_missing_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(BadInput, match="pip install optuna"):
        tune(tmp_path, [1, 2])
