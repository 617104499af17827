"""Mizuno, Namikoshi and Sakurai: Social Influence-Based Mutual Acknowledgement Token Exchange."""

from orchestrator.analysis.reports.page import number
from orchestrator.analysis.reports.series import Series
from orchestrator.papers.base import Claim, Experiment, Finding, Paper
from orchestrator.papers.si_mate_overhead import OVERHEAD_CLAIMS
from orchestrator.papers.verdicts import beats, learns_faster, surely_within
from orchestrator.storage.figure_names import WELFARE

SI_MATE = Experiment("SI-MATE", {"protocol": "si-mate"})
UNPUNISHED = Experiment("SI-MATE without self-punishment", {"protocol": "si-mate", "protocol.alpha": 0})
MATE = Experiment("MATE, token 1", {"protocol": "mate", "protocol.token": 1})
TUNED_MATE = Experiment("MATE, token 1.5", {"protocol": "mate", "protocol.token": 1.5})
PRINTED = {
    one: Experiment(f"{one.label}, line 18 as printed", one.settings | {"protocol.line_18": "printed"})
    for one in (SI_MATE, UNPUNISHED)
}


def leads_in_both(si_mate: Series, *others: Series) -> Finding:
    return beats([si_mate], others) & beats([si_mate], others, "own_coin_rate")


def gains_half(si_mate: Series, mate: Series) -> Finding:
    ours, theirs = si_mate.final(WELFARE), mate.final(WELFARE)
    ahead = beats([si_mate], [mate])
    if theirs.mean() <= 0:
        return Finding(False, "MATE ends at or below 0, so a percentage means nothing") & ahead
    gain = 100 * float(ours.mean() / theirs.mean() - 1)
    return Finding(gain >= 45, f"gain {number(gain, 1)}%") & ahead


def needs_punishment(unpunished: Series, si_mate: Series) -> Finding:
    return (
        surely_within(unpunished, WELFARE, below=0)
        & surely_within(unpunished, "own_coin_rate", below=0.5)
        & beats([si_mate], [unpunished])
    )


PAPER = Paper(
    title="SI-MATE (Mizuno, Namikoshi and Sakurai)",
    settings={"game": "coin", "agents": 4, "seeds": 5, "network.window": "episode"},
    quick={"seeds": 3, "epochs": 300},
    sections={
        "Figure 1": [SI_MATE, UNPUNISHED, MATE, TUNED_MATE],
        "Line 18": [SI_MATE, *PRINTED.values()],
    },
    headline=[("Figure 1", WELFARE), ("Figure 1", "own_coin_rate")],
    baseline=MATE.label,
    readings={"line 18 as printed": PRINTED},
    claims=[
        Claim(
            "Of the four curves in Figure 1, SI-MATE's is the best in welfare and in own-coin rate.",
            "In both figures, its lead over each of the other three has an interval above 0.",
            leads_in_both,
            [SI_MATE, UNPUNISHED, MATE, TUNED_MATE],
        ),
        Claim(
            "Its welfare is 50% above that of MATE with token 1.",
            "The gain is at least 45%, which rounds to 50%, and the lead has an interval above 0.",
            gains_half,
            [SI_MATE, MATE],
        ),
        Claim(
            "Its welfare is a little above that of MATE with token 1.5.",
            "The lead has an interval above 0. Its size is not tested.",
            lambda si_mate, mate: beats([si_mate], [mate]),
            [SI_MATE, TUNED_MATE],
        ),
        Claim(
            "It learns faster than MATE with either token.",
            "It comes 90% of the way to the lowest final welfare of the three sooner than each, "
            "by a lead whose interval is above 0.",
            learns_faster,
            [SI_MATE, MATE, TUNED_MATE],
        ),
        Claim(
            "Without self-punishment, it does not learn to cooperate.",
            "The intervals of welfare and own-coin rate lie below 0 and 0.5, and the lead of SI-MATE "
            "has an interval above 0.",
            needs_punishment,
            [UNPUNISHED, SI_MATE],
        ),
        *OVERHEAD_CLAIMS,
    ],
)
