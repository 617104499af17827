import numpy as np
import pytest

from agent_node.mediator.policy import Reports, coalition_advantages, td_errors
from quidpro.errors import BadFrame, BadInput
from tests.support.in_process import BRIEF, RECORDER, Stage
from tests.support.runs import plan_for

DELEGATE = 2


def column(*values, dtype=np.float32):
    """One agent's steps, as [agent, step, seed, episode]."""
    return np.array(values, dtype).reshape(1, -1, 1, 1)


def always_instruct(stage, action):
    stage.roles["mediator"].policy.actor.array[:, action - 2] = 100


def test_an_error_needs_the_report_of_its_step_and_of_the_next_unless_the_episode_ended():
    arrived, ended = column(1, 1, 0, 1, dtype=bool), column(0, 0, 0, 1, dtype=bool)
    errors, known = td_errors(Reports(arrived, column(1, 2, 0, 4), ended, None), column(10, 20, 30, 40), 0.5)
    assert errors.ravel().tolist() == [1 + 10 - 10, 0, 0, 4 - 40]
    assert known.ravel().tolist() == [True, False, False, True]


def test_the_plain_mediator_serves_the_members_alone_and_the_constrained_one_punishes_outsiders():
    errors, members = np.float32([1, 10, 100]), np.array([True, True, False])
    assert coalition_advantages(errors, members)[members].tolist() == [11, 11]
    constrained = coalition_advantages(errors, members, np.float32([2, 3, 4]), np.float32([5, 6, 7]))
    assert constrained[members].tolist() == [3 + 40 - 700] * 2


def test_a_member_plays_what_the_mediator_says_and_an_outsider_its_own_choice():
    stage = Stage(f"game=pd protocol=mediator learner={RECORDER}")
    always_instruct(stage, 1)
    figures = stage.play()
    choices = np.array([stage.rollout(agent).actions for agent in (0, 1)])
    played, members = np.minimum(choices, 1), choices == DELEGATE
    assert np.array_equal(stage.rollout(0).rewards, np.array([[-1, -3], [0, -2]])[played[0], played[1]])
    assert figures["0"]["agreement_rate"] == members.all(axis=0).mean() > 0
    assert figures["0"]["messages_delegation"] == members[0].sum()
    assert figures["mediator"]["messages_instruction"] == members.sum()
    assert figures["0"]["messages"] == members[0].sum() + 128


def test_the_choice_binds_either_way_for_a_plans_steps_also_where_they_do_not_divide_the_episode():
    stage = Stage(f"game=conflict protocol=mediator protocol.plan_steps=3 learner={RECORDER}")
    stage.play()
    delegated = stage.rollout(0).actions == DELEGATE
    assert np.array_equal(delegated, np.repeat(delegated[::3], 3, axis=0)[:16])
    assert (delegated[2:-1:3] != delegated[3::3]).any(axis=(1, 2)).all()


def test_an_instruction_that_is_no_action_is_refused_with_its_sender_named():
    stage = Stage(f"game=pd protocol=mediator learner={RECORDER}")
    stage.roles["mediator"].policy.act = lambda step, members, *_: np.full(members.shape, 2)
    with pytest.raises(BadFrame, match=r"from role mediator.*outside 0 to 1"):
        stage.play()


def test_a_member_that_hears_nothing_is_idle():
    stage = Stage(f"game=grid game.steps=1 protocol=mediator learner={RECORDER} network.loss=1")
    always_instruct(stage, 1)
    figures = stage.play()
    rollout = stage.rollout(0)
    assert (rollout.actions == DELEGATE).any() and figures["0"]["agreement_rate"] == 0
    assert np.array_equal(rollout.observations[1, ..., 1], rollout.actions[0] == 1)


def test_the_mediator_learns_of_episodes_that_all_end_early():
    stage = Stage(f"game={BRIEF} game.steps=100 agents=3 episodes=4 protocol=mediator")
    assert stage.play(2)["2"]["messages_report"] == 1 + 2 + 3 + 4
    assert stage.roles["2"].mesh.meter.traffic["2", "mediator", "delegation"].frames == 2 * (4 + 1)


def test_the_mediator_brings_cooperation_to_the_prisoners_dilemma():
    brief = "protocol.decay_epochs=80 learner.decay_epochs=100"
    figures = Stage(f"game=pd protocol=mediator profile=tuned seeds=2 {brief}").play(120)
    assert figures["env"]["efficiency"].min() > -2.1 and figures["0"]["agreement_rate"].min() > 0.95


@pytest.mark.parametrize(("instruction", "sign"), [(0, 1), (1, -1)])
def test_the_multipliers_rise_if_agents_do_better_outside_and_fall_otherwise(instruction, sign):
    words = "game=public-goods agents=3 protocol=mediator protocol.constrained=true profile=tuned"
    stage = Stage(f"{words} protocol.multiplier_lr=0.05 learner=random")
    always_instruct(stage, instruction)
    stage.play(100)
    policy = stage.roles["mediator"].policy
    assert (sign * policy.log_encouragement > 0.1).all() and (sign * policy.log_incentive > 0.1).all()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("game=tests.support.games:Relay", "differ in their number of actions"),
        ("game=grid network.window=4", "exchanges at every step"),
        ("game=grid population.1.protocol.plan_steps=2", "hold for all agents"),
    ],
)
def test_what_the_mediator_cannot_serve_is_refused(words, cause):
    with pytest.raises(BadInput, match=cause):
        plan_for(f"protocol=mediator {words}")
