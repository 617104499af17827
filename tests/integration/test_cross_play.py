import pandas as pd
import pytest

import quidpro
from orchestrator.cli.app import main
from orchestrator.experiments.cross_play.schelling import seatings
from quidpro import BadInput
from tests.integration.test_borrow import run
from tests.support.habits import BONUS, HABITS

GAME = f"{HABITS} epochs=1 episodes=1 transport=memory"


@pytest.fixture(scope="module")
def runs(fork_server, tmp_path_factory):
    """In `mixed`, seed 0 cooperates and seed 1 defects. `selfish` was trained on a richer game."""
    folder = tmp_path_factory.mktemp("runs")
    run(f"{GAME} protocol=inequity-aversion learner.defects_from=1 seeds=2", folder / "mixed")
    run(f"{GAME} protocol=none seed=5 game.multiplier=2", folder / "selfish")
    return folder


def test_a_schelling_diagram_has_the_games_payoffs_whatever_the_seats_pay(runs, tmp_path):
    words = [str(runs / "mixed"), str(runs / "selfish"), "game.multiplier=1.5", "--out", str(tmp_path)]
    assert main(["schelling", *words]) == 0
    expected = [[0, others, BONUS + others / 2 - 0.5, BONUS + others / 2] for others in range(3)]
    assert pd.read_csv(tmp_path / "schelling.csv").to_numpy().tolist() == expected
    assert (tmp_path / "schelling.png").exists()

    # The matrix over these two runs reuses those evaluations.
    before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("evaluations/*/metrics.csv")}
    matrix = quidpro.cross_play(runs, out=tmp_path, quiet=True, game={"multiplier": 1.5})
    assert matrix.drop(columns=["partner_payoff", "welfare"]).to_numpy().tolist() == [
        ["mixed", 0, "mixed", 0, BONUS + 0.5],
        ["mixed", 0, "selfish", 5, BONUS - 0.5],
        ["selfish", 5, "mixed", 0, BONUS + 1],
        ["selfish", 5, "selfish", 5, BONUS],
    ]
    assert len(before) == 8 and all(path.stat().st_mtime_ns == time for path, time in before.items())


def test_a_matrix_over_seeds_has_a_lone_agent_among_partners(runs, tmp_path, capsys):
    assert main(["cross-play", str(runs / "mixed"), "episodes=2", "--out", str(tmp_path)]) == 0
    matrix = pd.read_csv(tmp_path / "cross-play.csv", index_col=["seed", "partner_seed"])
    bonuses = [BONUS, BONUS, 3 * BONUS]
    assert (matrix[["payoff", "partner_payoff", "welfare"]] - bonuses).T.to_dict("list") == {
        (0, 0): [0.5, 0.5, 1.5],
        (0, 1): [-0.5, 0.5, 0.5],
        (1, 0): [1, 0, 1],
        (1, 1): [0, 0, 0],
    }
    assert "10.250 in self-play" in capsys.readouterr().out


@pytest.mark.parametrize("agents", [2, 6, 7, 16])
def test_every_seat_holds_a_cooperator_equally_often(agents):
    for count in range(agents + 1):
        seated = seatings(agents, count)
        assert (seated.sum(axis=1) == count).all()
        assert (seated.sum(axis=0) * agents == count * len(seated)).all()


def test_runs_that_do_not_fit_are_refused_before_anything_is_written(runs, tmp_path):
    mixed, selfish, out = runs / "mixed", runs / "selfish", tmp_path / "out"
    for call, arguments, settings, cause in [
        (quidpro.cross_play, [selfish], {}, "several seeds, or several runs"),
        (quidpro.cross_play, [mixed], {"protocol": "none"}, "play as they were trained"),
        (quidpro.schelling, [mixed, mixed], {}, "given twice"),
        (quidpro.schelling, [mixed, selfish], {"seeds": 2}, "has no seed 6"),
        (quidpro.schelling, [mixed, selfish], {}, "game.multiplier=1.5, and selfish has 2"),
    ]:
        with pytest.raises(BadInput, match=cause):
            call(*arguments, out=out, **settings)
    assert not out.exists()
