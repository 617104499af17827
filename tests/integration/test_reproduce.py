import numpy as np
import pandas as pd
import pytest

from orchestrator.analysis.reports.series import Series
from orchestrator.config import resolve
from orchestrator.papers import dcl, si_mate
from orchestrator.papers.reproduction import reproduce
from orchestrator.papers.si_mate_overhead import grows_linearly
from quidpro.errors import BadInput

SEEDS = np.array([[-1], [0], [1], [0.5], [-0.5]])


def learnt(by=100, spread=0.01, **finals):
    """Five seeds, whose figures go in a line from 0 to their final values by an epoch, of 400."""
    way = np.minimum(np.arange(400) / by, 1)
    return Series("", {name: way * (final + spread * SEEDS) for name, final in finals.items()})


def verdicts(paper, results):
    return [
        claim.judge(*map(results.get, claim.experiments)).holds for claim in paper.claims if not claim.short
    ]


def failing(paper, results):
    return [index for index, holds in enumerate(verdicts(paper, results)) if not holds]


AS_SI_MATE_SAYS = {
    si_mate.SI_MATE: learnt(efficiency=45, own_coin_rate=0.95),
    si_mate.UNPUNISHED: learnt(efficiency=-48, own_coin_rate=0.28),
    si_mate.MATE: learnt(efficiency=30, own_coin_rate=0.74),
    si_mate.TUNED_MATE: learnt(efficiency=42, own_coin_rate=0.87),
}


@pytest.mark.parametrize(
    ("experiment", "result", "fails"),
    [
        (si_mate.MATE, learnt(efficiency=30, own_coin_rate=0.74), []),
        (si_mate.MATE, learnt(efficiency=30, own_coin_rate=0.96), [0]),
        (si_mate.MATE, learnt(efficiency=31.1, own_coin_rate=0.74), [1]),
        (si_mate.MATE, learnt(efficiency=-30, own_coin_rate=0.74), [1, 3]),
        (si_mate.TUNED_MATE, learnt(efficiency=45, own_coin_rate=0.87, by=200), [0, 2]),
        (si_mate.TUNED_MATE, learnt(efficiency=42, own_coin_rate=0.87, by=50), [3]),
        (si_mate.UNPUNISHED, learnt(efficiency=5, own_coin_rate=0.28), [4]),
        (si_mate.UNPUNISHED, learnt(efficiency=-5, own_coin_rate=0.6), [4]),
    ],
)
def test_each_claim_of_si_mate_fails_on_data_that_contradict_it(experiment, result, fails):
    assert failing(si_mate.PAPER, AS_SI_MATE_SAYS | {experiment: result}) == fails


def test_a_lead_within_the_spread_of_the_seeds_is_no_lead():
    claim = si_mate.PAPER.claims[2]
    finding = claim.judge(learnt(efficiency=45, spread=9), learnt(efficiency=42, spread=9))
    assert not finding.holds
    assert "45.00 () against 42.00" in finding.measured


@pytest.mark.parametrize(
    ("overheads", "linear"),
    [([3, 7, 15], True), ([12, 56, 240], False), ([2, 2, 2], False), ([15, 11, 3], False)],
)
def test_only_a_rising_line_is_linear_growth(overheads, linear):
    assert grows_linearly(overheads).holds == linear


def as_dcl_says(**changes):
    policy = {f"action_c_{agent}": 0.02 for agent in (0, 1)}
    policy |= {f"{name}_{agent}": 0.98 for name in ("proposal_c", "commitment_cc") for agent in (0, 1)}
    figures = policy | {"commitment_cd_0": 0.02, "commitment_dc_1": 0.02, "return_0": 8, "return_1": 8}
    return learnt(**figures | {"efficiency": 16, "agreement_rate": 0.995} | changes)


PD, GRID = dcl.CONTESTS["pd"], dcl.CONTESTS["grid"]
AS_DCL_SAYS = {one: as_dcl_says() for section in dcl.PAPER.sections.values() for one in section}
for contest in dcl.CONTESTS.values():
    AS_DCL_SAYS |= dict.fromkeys([*contest.baselines, dcl.ONE_STEP], learnt(efficiency=-3))
    AS_DCL_SAYS |= dict.fromkeys(contest.free, as_dcl_says(by=200))


@pytest.mark.parametrize(
    ("experiment", "changes", "words"),
    [
        (GRID.baselines[1], {}, ["grid, centralized and decentralized DCL-IC", "grid, centralized"]),
        (PD.constrained[1], {"by": 250}, ["pd, incentive compatibility"]),
        (dcl.TURNS, {"return_1": -1}, ["sustain positive returns"]),
        (dcl.ONE_STEP, {}, ["sustain positive returns"]),
        (dcl.DILEMMA, {"action_c_1": 0.5}, ["defect when there is no deal"]),
        (dcl.DILEMMA, {"commitment_cc_0": 0.8}, ["propose mutual cooperation"]),
        (dcl.DILEMMA, {"commitment_dc_1": 0.3}, ["reject a deal"]),
        (dcl.PUBLIC_GOODS[10], {"efficiency": 3.4}, ["10 agents"]),
        (dcl.PUBLIC_GOODS[3], {"agreement_rate": 0.98}, ["3 agents"]),
        (dcl.MALICIOUS, {"return_0": -2.5}, ["refuses the harmful"]),
        (dcl.MALICIOUS, {"commitment_cd_0": np.nan}, ["refuses the harmful"]),
    ],
)
def test_each_claim_of_dcl_fails_on_data_that_contradict_it(experiment, changes, words):
    failed = failing(dcl.PAPER, AS_DCL_SAYS | {experiment: as_dcl_says(**changes)})
    assert len(failed) == len(words)
    assert all(word in dcl.PAPER.claims[index].statement for word, index in zip(words, failed, strict=True))


@pytest.mark.parametrize(
    ("ours", "contracts", "mediator", "verdict"),
    [
        (15.99, 15.9, 0, "tie"),
        (15.9, 15.99, 0, "tie"),
        (15.99, 15, 0, "holds"),
        (15, 15.99, 0, "fails"),
        (15, 15, 0, "fails"),
        (15.99, 15.99, 15.99, "tie"),
    ],
)
def test_two_methods_at_the_best_possible_welfare_tie(ours, contracts, mediator, verdict):
    series = [learnt(efficiency=welfare) for welfare in (ours, ours, 0, mediator, contracts)]
    assert dcl.outperform(dcl.CONTESTS["conflict"].optimal, *series).verdict == verdict


@pytest.mark.parametrize("profile", ["paper", "tuned"])
def test_every_experiment_of_dcl_can_be_played_and_only_once(profile):
    plans = [resolve(one.settings | {"profile": profile}).model_dump_json() for one in AS_DCL_SAYS]
    assert len(set(plans)) == len(plans) == 27


def test_dcl_logs_every_figure_that_its_claims_read(train):
    logged = train("game=pd protocol=dcl transport=memory epochs=1").metrics.columns
    assert {*dcl.PAPER.figures, "agreement_rate"} <= set(logged)


def test_a_quick_reproduction_judges_what_has_finished_and_says_that_it_is_quick(
    fork_server, tmp_path, capsys, monkeypatch
):
    def claims(**options):
        reproduce("si-mate", {"epochs": 2, "game.steps": 4}, tmp_path, quick=True, cores=2, **options)
        return pd.read_csv(tmp_path / "report" / "claims.csv")

    whole = claims(report_only=False)
    assert set(whole["Verdict"]) | set(whole["Line 18 as printed"]) <= {"holds", "fails"}
    efficiency = pd.read_csv(tmp_path / "profile=tuned,protocol=si-mate" / "metrics.csv")["efficiency"].mean()
    assert f"{efficiency:z.2f} (SI-MATE)".replace("-0", "−0") in whole["Measured"][2]
    assert list(whole["Verdict"][5:]) == ["holds", "fails", "fails", "holds"]
    assert "12, 56, 240 more frames" in whole["Measured"][6]
    printed = capsys.readouterr().out
    assert printed.index("for all agents, on a full graph") < printed.index("own-coin rate")
    for text in (printed, (tmp_path / "report" / "report.html").read_text("utf-8")):
        assert "These verdicts are not the full ones" in text

    for summary in tmp_path.glob("*/summary.json"):
        if "printed" in summary.parent.name or "1.5" in summary.parent.name:
            summary.unlink()
    # The figures were drawn above, and take most of the time.
    monkeypatch.setattr("orchestrator.papers.report.add_comparisons", lambda *_, **__: None)
    part = claims(report_only=True)
    assert list(part["Verdict"] == "not run") == [True, False, True, True, False] + [False] * 4
    assert set(part["Line 18 as printed"][:5]) == {"not run"}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"protocol.token": 2}, "set by the paper's experiments"),
        ({"seeds": 1}, "at least 2 seeds"),
        ({"transport": "pigeon"}, "transport=pigeon"),
        ({"profile": "best"}, "profile=best"),
        ({}, "holds none of these runs"),
    ],
)
def test_a_reproduction_that_could_give_no_verdict_is_refused(tmp_path, overrides, message):
    with pytest.raises(BadInput, match=message):
        reproduce("si-mate", overrides, tmp_path / "new", quick=False, cores=None, report_only=True)
    assert not (tmp_path / "new").exists()
