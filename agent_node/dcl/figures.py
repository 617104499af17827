"""The learnt policy of a one-step dilemma, as columns for metrics.csv."""

import numpy as np

from agent_node.dcl.negotiator import Negotiator
from agent_node.rollout import Rollout
from quidpro.arrays import Figures

# Joint proposals, with agent 0's first: it cooperates or defects, and so does agent 1.
OFFERS = ("cc", "cd", "dc", "dd")
PANELS = {
    "action_c": "Plays C without a deal",
    "proposal_c": "Proposes C",
    "proposal_if": "Proposes C if everyone does",
    **{f"commitment_{offer}": "Commits to (0: {}, 1: {})".format(*offer.upper()) for offer in OFFERS},
    "commitment_all_c": "Commits if all propose C",
}


def policy_figures(learner: Negotiator, rollout: Rollout) -> Figures:
    """The chances of playing C without a deal, of proposing C, and of committing to each offer."""
    game, agent = learner.seat.plan.game, learner.seat.agent
    if game.steps > 1 or game.defections is None or set(game.action_counts) != {2}:
        return {}
    cooperations = 1 - np.array(game.defections)
    # With more than two agents there are too many offers to list, so only the first is.
    offers = OFFERS if len(cooperations) == 2 else ("all_c",)
    defects = np.array([[0, 0, 1, 1], [0, 1, 0, 1]]) if len(cooperations) == 2 else 0
    terms = (cooperations[:, None] ^ defects)[:, None]
    action, proposal, commitment = learner.policies(rollout.observations[0, :, 0], terms)
    figures = {"action_c": action[cooperations[agent]], "proposal_c": proposal[cooperations[agent]]}
    if learner.plans.conditional:
        figures["proposal_if"] = proposal[-1]
    figures |= {f"commitment_{offer}": chance for offer, chance in zip(offers, commitment, strict=True)}
    return {f"{name}_{agent}": chance for name, chance in figures.items()}
