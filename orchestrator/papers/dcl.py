"""Zhu, Wang, Ganapathi Subramanian and Poupart: Learning to Negotiate via Voluntary Commitment."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.analysis.reports.page import number
from orchestrator.analysis.reports.series import Series
from orchestrator.papers.base import Claim, Experiment, Finding, Paper
from orchestrator.papers.verdicts import beats, learns_faster, surely_within
from orchestrator.storage.figure_names import WELFARE

# A policy "always" or "never" does what it does with a chance within this of 1 or 0.
_SLACK = 0.1
# The poster's table of public goods: agreement rate and social welfare, by the number of agents.
_MANY_PLAYERS = {2: (0.996, 0.997), 3: (0.994, 1.491), 5: (0.996, 1.989), 10: (0.991, 3.659)}
# An offer names agent 0's action first, so `cd` exploits agent 0 and `dc` agent 1.
_POLICY = ("action_c", "proposal_c", "commitment_cc", "commitment_cd", "commitment_dc")
_CONTRACTS = "Our contracts are told which action defects. The poster does not say what its own were."
_AUTHORS_CODE = {
    "grid": " The authors' own code, trained by us, also stays below −40 on one seed of ten.",
    "conflict": " The authors' own code ended at 8 of 16 on the one seed that we trained.",
}


@dataclass(frozen=True)
class _Contest:
    """The methods on one game. DCL's come as centralized, then decentralized."""

    constrained: list[Experiment]
    free: list[Experiment]
    baselines: list[Experiment]
    # A welfare from this one up counts as the best possible.
    optimal: float

    @property
    def everyone(self) -> list[Experiment]:
        return [*self.baselines, *self.constrained, *self.free]


def _contest(game: str, selfish: float, best: float, plan_steps: int = 1) -> _Contest:
    plans = {"protocol.plan_steps": plan_steps} if plan_steps > 1 else {}

    def variants(name: str, incentive_compatible: bool) -> list[Experiment]:
        shared = {"game": game, "protocol": "dcl", "protocol.incentive_compatible": incentive_compatible}
        return [
            Experiment(f"{kind} {name}", shared | plans | {"protocol.decentralized": kind == "decentralized"})
            for kind in ("centralized", "decentralized")
        ]

    baselines = [
        Experiment("independent PPO", {"game": game, "protocol": "none", "learner": "ppo"}),
        Experiment("mediator", {"game": game, "protocol": "mediator"} | plans),
        Experiment("contracts", {"game": game, "protocol": "contract"}),
    ]
    return _Contest(
        variants("DCL-IC", True), variants("DCL", False), baselines, best - (best - selfish) / 100
    )


CONTESTS = {
    "pd": _contest("pd", selfish=-4, best=-2),
    "grid": _contest("grid", selfish=-90, best=0),
    "conflict": _contest("conflict", selfish=0, best=16, plan_steps=2),
}
DILEMMA, TURNS = CONTESTS["pd"].constrained[0], CONTESTS["conflict"].constrained[0]
ONE_STEP = Experiment("DCL-IC, one-step plans", TURNS.settings | {"protocol.plan_steps": 1})
MALICIOUS = Experiment("DCL-IC against a defector", DILEMMA.settings | {"deviants.1": "always-defect"})
PUBLIC_GOODS = {
    agents: Experiment(f"{agents} agents", {"game": "public-goods", "protocol": "dcl", "agents": agents})
    for agents in _MANY_PLAYERS
}


def outperform(optimal: float, centralized: Series, decentralized: Series, *baselines: Series) -> Finding:
    """A lead over each baseline, or a tie with those that reach the best possible welfare as both do."""
    variants = [centralized, decentralized]
    lowest = min(variant.final_mean() for variant in variants)
    level = [one for one in baselines if min(lowest, one.final_mean()) >= optimal]
    findings = []
    for one in level:
        both = f"{number(one.final_mean())} and {number(lowest)}"
        findings.append(Finding(False, f"{one.label} at the best possible too: {both}", tie=True))
    if others := [one for one in baselines if all(one is not tied for tied in level)]:
        findings.append(beats(variants, others))
    return functools.reduce(Finding.__and__, findings)


def converge_faster(
    central: Series, decentral: Series, free_central: Series, free_decentral: Series
) -> Finding:
    return learns_faster(central, free_central) & learns_faster(decentral, free_decentral)


def take_turns(turns: Series, one_step: Series) -> Finding:
    both_gain = surely_within(turns, "return_0", above=0) & surely_within(turns, "return_1", above=0)
    return both_gain & beats([turns], [one_step])


def never(series: Series, *chances: str) -> Finding:
    return functools.reduce(Finding.__and__, (surely_within(series, name, below=_SLACK) for name in chances))


def always(series: Series, *chances: str) -> Finding:
    findings = (surely_within(series, name, above=1 - _SLACK) for name in chances)
    return functools.reduce(Finding.__and__, findings)


def matches_table(published_welfare: float, series: Series) -> Finding:
    agreement, welfare = series.final_mean("agreement_rate"), series.final_mean()
    return Finding(
        agreement > 0.99 and welfare >= 0.95 * published_welfare,
        f"agreement rate {number(agreement, 3)}, welfare {number(welfare, 3)}",
    )


def resists(series: Series) -> Finding:
    return never(series, "commitment_cd_0") & surely_within(series, "return_0", above=-2 - _SLACK)


def _claims() -> Iterator[Claim]:
    for game, contest in CONTESTS.items():
        for name, variants in (("DCL-IC", contest.constrained), ("DCL", contest.free)):
            yield Claim(
                f"On {game}, centralized and decentralized {name} outperform all three baselines.",
                "Each of the six leads in welfare has an interval above 0. It is a tie where both sides end "
                f"at {contest.optimal:g} or more: 99% of the way from selfish play to the best possible.",
                functools.partial(outperform, contest.optimal),
                [*variants, *contest.baselines],
                _CONTRACTS + _AUTHORS_CODE.get(game, "") * (variants is contest.constrained),
            )
    for game, contest in CONTESTS.items():
        yield Claim(
            f"On {game}, incentive compatibility (IC) makes DCL converge faster.",
            "Centralized and decentralized, it comes 90% of the way to the lower final welfare sooner, "
            "by a lead whose interval is above 0.",
            converge_faster,
            [*contest.constrained, *contest.free],
        )
    yield Claim(
        "On conflict, commitments of several steps sustain positive returns.",
        "Each agent's return, and the lead over one-step plans, has an interval above 0.",
        take_turns,
        [TURNS, ONE_STEP],
    )
    yield Claim(
        "On pd, agents defect when there is no deal.",
        "Each agent's chance to cooperate then has an interval below 0.1.",
        lambda series: never(series, "action_c_0", "action_c_1"),
        [DILEMMA],
    )
    yield Claim(
        "They propose mutual cooperation, and commit to it.",
        "Each agent's chance of either has an interval above 0.9.",
        lambda series: always(series, "proposal_c_0", "proposal_c_1", "commitment_cc_0", "commitment_cc_1"),
        [DILEMMA],
    )
    yield Claim(
        "They reject a deal that exploits them.",
        "Each agent's chance to commit to being the only cooperator has an interval below 0.1.",
        lambda series: never(series, "commitment_cd_0", "commitment_dc_1"),
        [DILEMMA],
        "The authors' own code misses this too: trained by us, it accepts with a chance of 0.5 to 0.9.",
    )
    for agents, (agreement, welfare) in _MANY_PLAYERS.items():
        yield Claim(
            f"On public goods, {agents} agents agree at a rate of {agreement}, with a welfare of {welfare}.",
            "The mean agreement rate is above 0.99, and the mean welfare is at least 95% of the poster's.",
            functools.partial(matches_table, welfare),
            [PUBLIC_GOODS[agents]],
        )
    yield Claim(
        "An agent refuses the harmful proposals of one that always proposes to defect.",
        "Its chance to commit to being exploited has an interval below 0.1, and its return one above −2.1, "
        "where mutual defection pays −2.",
        resists,
        [MALICIOUS],
    )


PAPER = Paper(
    title="DCL (Zhu, Wang, Ganapathi Subramanian and Poupart)",
    settings={"seeds": 5},
    quick={"seeds": 3, "epochs": 300, "learner.entropy_epochs": 200, "protocol.explore_epochs": 150},
    sections={
        "pd": CONTESTS["pd"].everyone,
        "grid": CONTESTS["grid"].everyone,
        "conflict": [*CONTESTS["conflict"].everyone, ONE_STEP],
        "public-goods": list(PUBLIC_GOODS.values()),
        "A malicious agent": [MALICIOUS],
    },
    claims=list(_claims()),
    headline=[(game, WELFARE) for game in CONTESTS],
    policies=[DILEMMA, MALICIOUS],
    figures=[f"{name}_{agent}" for name in ("return", *_POLICY) for agent in (0, 1)],
)
