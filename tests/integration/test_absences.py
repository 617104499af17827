"""Agents that enter late, leave, return, or never play."""

import json

import numpy as np
import pytest

from agent_node.learners.returns import lambda_returns
from agent_node.mediator.policy import Reports, td_errors
from agent_node.mediator.protocol import _what_followed
from env_server.deals import Deals
from env_server.pettingzoo import parallel_env
from quidpro.wire.frames import ACTION, Frame
from tests.support.in_process import RECORDER, Stage
from tests.support.runs import metrics_bytes

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ZOO = "game=tests.support.zoo"


def column(*values):
    return np.reshape(values, (-1, 1, 1))


@pytest.mark.parametrize(
    "words",
    ["protocol=inequity-aversion", "protocol=gifting", "protocol=si-mate", "protocol=mate learner=ppo"],
)
def test_agents_that_never_enter_change_nothing_for_the_others(words):
    alone, benched = (Stage(f"{ZOO}:Bench game.reserves={n} episodes=2 {words}").play(2) for n in (0, 2))
    np.testing.assert_equal([benched["0"], benched["1"]], [alone["0"], alone["1"]])
    assert benched["2"]["messages"] == 0 and np.isnan(benched["2"]["entropy"])
    if "inequity" in words:
        assert (benched["0"]["shaped_return_0"], benched["0"]["messages"]) == (10, 20)


def test_inequity_is_averaged_over_those_who_play():
    stage = Stage(f"{ZOO}:Shifts protocol=inequity-aversion protocol.smoothing=1 learner={RECORDER}")
    stage.play()
    # Agent 2 comes back two rewards behind both others.
    assert stage.rollout(2).shaped[:, 0, 0].tolist() == [1, 0, 0, 1 - 5 * 2, 1 - 5 * 2]
    assert stage.rollout(0).shaped[:, 0, 0].tolist() == pytest.approx([1, 1, 1, 0.95, 0.95])


@pytest.mark.parametrize("words", ["", "game.dead=true", "game.start=0", "history=2 network.window=4"])
def test_an_agent_plays_whenever_it_is_in_the_game(words):
    stage = Stage(f"{ZOO}:Away episodes=2 protocol=si-mate {words} learner={RECORDER}")
    figures, rollout = stage.play(), stage.rollout(1)
    assert (figures["env"]["return_0"], figures["env"]["return_1"]) == (10, 7)
    assert figures["0"]["messages_improvement"] == figures["1"]["messages_improvement"] == 2 * 7
    assert np.array_equal(rollout.active, rollout.rewards == 1)
    assert rollout.terminated.any() == ("dead" in words)


@pytest.mark.parametrize("words", ["gifting", "gifting protocol.kind=budget", "contract"])
def test_gifts_and_fines_go_to_those_who_play_and_none_is_lost(words):
    stage = Stage(f"{ZOO}:Shifts protocol={words} learner={RECORDER}")
    stage.play()
    rollouts = list(map(stage.rollout, range(3)))
    moved = np.array([rollout.shaped - rollout.rewards for rollout in rollouts])
    gifts = sum((rollout.actions == 3) & rollout.active for rollout in rollouts)
    assert moved[:2, 1:3].any() and not moved[2, 1:3].any()
    np.testing.assert_allclose(moved.sum(axis=0), gifts * ("budget" in words), atol=1e-5)


def test_an_agent_that_never_enters_stands_in_the_way_of_no_agreement():
    figures = Stage(f"{ZOO}:Bench protocol=mediator").play()
    assert figures["0"]["agreement_rate"] > 0 and np.isnan(figures["2"]["agreement_rate"])
    deals, none = Deals(1, (2, 2, 2), (1, 1)), Frame(ACTION, 1, 0, {})
    frames = [none, *[Frame(ACTION, 1, 0, {"deal": column(-1, 1, 1)[:, None]})] * 2]
    assert deals.enforce(0, frames, column(0, 0, 0), column(False, True, True)).ravel().tolist() == [0, 1, 1]


@pytest.mark.parametrize("learner", ["actor-critic", "ppo"])
def test_an_agent_learns_nothing_in_an_epoch_that_it_sits_out(learner):
    stage = Stage(f"{ZOO}:Crowd episodes=1 seeds=4 protocol=none learner={learner}")
    actor, sat_out = stage.roles["1"].learner.actor, []
    for _ in range(5):
        before = actor.array.copy()
        sat_out.append(np.isnan(stage.play()["1"]["entropy"]))
        assert np.array_equal(actor.array[sat_out[-1]], before[sat_out[-1]])
    assert (np.diff(np.int8(sat_out), axis=0) == 1).any()


def test_returns_and_the_mediators_errors_reach_across_a_gap():
    active, rewards, values = column(True, False, False, True), column(1.0, 0, 0, 8), column(2.0, 9, 9, 16)
    # The step before the gap leans on the next value that the agent has, three steps later.
    assert lambda_returns(rewards, values, active, 0.5, 0.5)[0] == 1 + (16 + 8) / 2 / 8
    sequel = _what_followed(active)
    assert sequel[active].tolist() == [-2, 1]
    reports = Reports(active[None], rewards[None], sequel[None] > 0, None, np.int32(-sequel[None]).clip(0))
    assert td_errors(reports, values[None], 0.5)[0].ravel().tolist() == [1 + 16 / 8 - 2, 0, 0, 8 - 16]


@pytest.mark.parametrize(
    "words",
    [
        "protocol=inequity-aversion learner.gae_lambda=0.9 history=2",
        "protocol=gifting protocol.kind=budget",
        "protocol=mediator protocol.plan_steps=2 protocol.constrained=true",
    ],
)
def test_a_seed_is_untouched_by_the_masks_and_absences_of_others(words):
    words = f"{ZOO}:Crowd episodes=1 {words}"
    together = Stage(f"{words} seeds=3").play(6)
    for seed in range(3):
        for role, figures in Stage(f"{words} seed={seed}").play(6).items():
            np.testing.assert_equal(figures, {name: together[role][name][[seed]] for name in figures})


def test_masks_and_absences_cross_the_wire_and_are_counted_alike_at_both_ends(train):
    words = f"{ZOO}:Crowd episodes=3 seeds=2 protocol=mediator"
    run = train(words, transport="grpc")
    assert metrics_bytes(run) == metrics_bytes(train(words, transport="memory"))
    assert run.traffic["messages"].equals(run.traffic["delivered"])


def test_a_trace_follows_an_agent_that_returns():
    stage = Stage(f"{ZOO}:Away game.dead=true trace.epochs=1")
    stage.play()
    lines = map(json.loads, stage.roles["env"].mesh.meter.trace)
    assert [line["step"] for line in lines if line["sender"] == "1"] == [0, 1, 2, 6, 7, 8, 9]


@pytest.mark.parametrize(("all_leave", "players"), [(False, [3, 2, 2, 3, 3]), (True, [3, 3, 3])])
def test_parallel_env_lists_the_agents_that_play(all_leave, players):
    env, counts = parallel_env("tests.support.zoo:Shifts", all_leave=all_leave), []
    observations, _ = env.reset()
    while env.agents:
        assert observations.keys() >= set(env.agents)
        counts.append(len(env.agents))
        observations, _, terminated, truncated, _ = env.step(dict.fromkeys(env.agents, 0))
    assert counts == players and all(truncated.values()) and not any(terminated.values())
    figures = Stage(f"{ZOO}:Shifts game.all_leave={all_leave}").play()["env"]
    assert figures["efficiency"] == sum(players)


@pytest.mark.parametrize("protocol", ["drive", "mediate protocol.token=1"])
def test_tokens_are_as_large_beside_agents_that_never_enter(protocol):
    alone, benched = (
        Stage(f"{ZOO}:Bench game.reserves={n} episodes=2 protocol={protocol}").play(3) for n in (0, 2)
    )
    for name in alone["0"].keys() & {"shaped_return_0", "token", "messages"}:
        assert benched["0"][name] == pytest.approx(alone["0"][name], rel=1e-4)


@pytest.mark.parametrize("words", ["", "learner.estimator=exact", "protocol.decentralized=true"])
def test_a_deal_does_without_the_agents_that_never_enter(words):
    stage = Stage(f"{ZOO}:Bench episodes=64 protocol=dcl {words}")
    before = {role: stage.roles[role].learner.weights() for role in "02"}
    figures = stage.play(2)
    # Two untrained agents each commit about half of the time, where four would agree once in 16.
    assert 0.15 < figures["env"]["agreement_rate"] < 0.4 and figures["2"]["messages"] == 0
    assert figures["0"]["messages_proposal"] == figures["0"]["messages_commitment"] == 640
    changed = {role: (stage.roles[role].learner.weights() != before[role]).any() for role in before}
    assert changed == {"0": True, "2": False}


@pytest.mark.parametrize(
    "words", ["", "learner.estimator=exact protocol.plan_steps=2", "learner=random protocol.plan_steps=2"]
)
@pytest.mark.parametrize("game", ["Crowd", "OneDoor"])
def test_dcl_plays_only_what_the_masks_allow(game, words):
    figures = Stage(f"{ZOO}:{game} episodes=16 protocol=dcl {words}").play(2)
    assert figures["env"]["agreement_rate"] > 0
    if game == "OneDoor":
        assert figures["env"]["return_0"] == 10
        # Only the second step of a plan is left to choose.
        assert figures["0"].get("entropy", 0) <= (np.log(3) if words else 0) + 1e-6
