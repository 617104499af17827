"""SI-MATE's claim that its communication overhead over MATE grows linearly with the number of agents.

The paper does not say whose overhead it means, nor on what graph, so each reading gets a verdict.
"""

import functools
from collections.abc import Iterable

import numpy as np

from orchestrator.analysis.reports.page import number
from orchestrator.analysis.reports.series import Series
from orchestrator.papers.base import Claim, Experiment, Finding
from quidpro.wire.frames import ENV_KINDS

SIZES = (4, 8, 16)
STEPS = 20
# How far the slopes between the sizes may differ, as a share of the steepest.
_TOLERANCE = 0.1
# One seed and episode, so that a frame holds at most one message. All sizes play on one board.
_SETTINGS = {"game.size": 7, "game.steps": STEPS, "episodes": 1, "epochs": 1, "transport": "memory"}
_GRAPHS = {"full": "on a full graph", "ring": "at a fixed degree of 2"}

# For each topology, MATE at every size and then SI-MATE.
EXPERIMENTS = {
    topology: [
        Experiment(
            f"{protocol}, {agents} agents, {topology}",
            {"protocol": protocol, "agents": agents, "network.topology": topology, "learn": False}
            | _SETTINGS,
            short=True,
        )
        for protocol in ("mate", "si-mate")
        for agents in SIZES
    ]
    for topology in _GRAPHS
}


def grows_linearly(overheads: list[float]) -> Finding:
    """Whether the overheads at the `SIZES` lie on a rising line."""
    slopes = np.diff(overheads) / np.diff(SIZES)
    linear = slopes.min() > 0 and np.ptp(slopes) <= _TOLERANCE * slopes.max()
    return Finding(bool(linear), f"with {_listed(SIZES)} agents, {_listed(overheads)} more frames a step")


def _judge(for_one: bool, *series: Series) -> Finding:
    traffic = [one.runs[0].traffic for one in series]
    sums = np.array(
        [rows.loc[~rows["kind"].isin(ENV_KINDS), ["frames", "messages"]].sum() for rows in traffic]
    )
    mate, si_mate = sums.reshape(2, len(SIZES), -1) / STEPS
    frames, messages = (si_mate - mate).T / (SIZES if for_one else 1)
    finding = grows_linearly(frames.tolist())
    return Finding(finding.holds, f"{finding.measured} (and {_listed(messages, 1)} more messages, untrained)")


def _listed(values: Iterable[float], digits: int = 0) -> str:
    return ", ".join(number(value, digits) for value in values)


OVERHEAD_CLAIMS = [
    Claim(
        f"Its overhead over MATE grows linearly with the number of agents: for {whom}, {graph}.",
        "Its frames a step, less MATE's, rise from size to size, with slopes that differ by at most "
        f"{_TOLERANCE:.0%}.",
        functools.partial(_judge, for_one),
        EXPERIMENTS[topology],
        note="A constant overhead is better than the paper claims." * (for_one and topology == "ring"),
    )
    for topology, graph in _GRAPHS.items()
    for for_one, whom in ((True, "one agent"), (False, "all agents"))
]
