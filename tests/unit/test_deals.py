"""Plans, their resolution, and what the server enforces."""

import itertools

import numpy as np
import pytest

from agent_node.dcl.action_plans import UNKNOWN, ActionPlans
from env_server.deals import Deals
from quidpro.plan import GameSpec
from quidpro.wire.frames import ACTION, Frame

C, D, IF = 0, 1, 2
EVERYONE = np.ones((2, 1, 1), bool)
OWN = np.full((2, 1, 1), 2)


def reports(*deals):
    """A frame for each agent, given its deal as [agent, step] or None."""
    arrays = ({} if deal is None else {"deal": np.array(deal)[..., None, None]} for deal in deals)
    return [Frame(ACTION, 1, 0, own) for own in arrays]


def played(deals, step, frames, active=EVERYONE):
    return deals.enforce(step, frames, OWN, active).ravel().tolist()


def spec(action_counts, defections=None):
    sizes = (1,) * len(action_counts)
    return GameSpec(
        steps=9, gamma=1, observation_sizes=sizes, action_counts=action_counts, defections=defections
    )


def test_a_deal_that_all_report_binds_for_its_whole_plan_and_no_longer():
    deals, deal, none = Deals(2, (3, 3), (1, 1)), [[0, 1], [1, 0]], [[-1, -1], [-1, -1]]
    assert played(deals, 0, reports(deal, deal)) == [0, 1]
    assert played(deals, 1, reports(none, none)) == [1, 0]
    assert played(deals, 2, reports(none, none)) == [2, 2]
    assert played(deals, 3, reports(deal, deal)) == [2, 2]
    assert deals.figures()["agreement_rate"] == [0.5]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([[0, 1], [1, 0]], [[0, 1], [1, 1]]),
        ([[0, 1], [1, 0]], [[-1, -1], [-1, -1]]),
        ([[0, 1], [1, 0]], None),
        ([[0, 1], [1, 3]], [[0, 1], [1, 3]]),
    ],
    ids=["a later step differs", "one heard no deal", "one reports nothing", "no such action"],
)
def test_any_other_report_binds_no_one(first, second):
    assert played(Deals(2, (4, 3), (1, 1)), 0, reports(first, second)) == [2, 2]


def test_a_finished_episode_makes_no_deal_and_is_no_decision():
    deals, frames = Deals(1, (3, 3), (1, 1)), reports([[0], [0]], [[0], [0]])
    assert played(deals, 0, frames) == [0, 0]
    assert played(deals, 1, frames, ~EVERYONE) == [2, 2]
    assert deals.figures()["agreement_rate"] == [1]


def test_there_is_a_plan_for_every_sequence_of_an_agents_actions():
    plans = ActionPlans(spec((2, 3)), steps=3)
    for agent, count in enumerate((2, 3)):
        listed = plans.actions(agent, np.arange(plans.plan_counts[agent])).T.tolist()
        assert listed == [list(plan) for plan in itertools.product(range(count), repeat=3)]


def test_an_unheard_plan_has_no_features():
    plans = ActionPlans(spec((2, 3)), steps=1)
    assert plans.features(plans.terms(np.array([[1], [UNKNOWN]]))).tolist() == [[0, 1, 0, 0, 0, 0]]


def test_conditions_resolve_to_the_largest_set_of_contributors_for_whom_they_hold():
    plans = ActionPlans(spec((2,) * 4, (D,) * 4), steps=1, conditional=True)
    for joint in itertools.product((C, D, IF), repeat=4):
        consistent = [
            acts
            for acts in itertools.product((C, D), repeat=4)
            if all(
                act == said or (said == IF and (act == D or D not in acts))
                for act, said in zip(acts, joint, strict=True)
            )
        ]
        assert tuple(plans.terms(np.array(joint))[:, 0]) == min(consistent, key=sum)


def test_a_condition_is_tested_at_each_step_against_each_agents_own_defection():
    plans = ActionPlans(spec((2, 2), defections=(1, 0)), steps=2, conditional=True)
    assert plans.proposal_counts.tolist() == [7, 7]
    assert [plans.defection(0), plans.defection(1)] == [3, 0]
    # Agent 0 promises to cooperate twice, and agent 1 cooperates only at first.
    assert plans.terms(np.array([4, 2])).tolist() == [[0, 1], [1, 0]]
