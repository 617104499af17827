"""A user's network through the commands, and a trained policy outside its run."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import quidpro
from orchestrator.experiments.checking.checks import PluginChecks, plugin_kind
from orchestrator.launchers.user_code import plugins_of
from quidpro import BadInput
from tests.support.networks import HERE
from tests.support.runs import metrics_bytes, plan_for

ROOT = Path(__file__).parents[2]


def test_the_example_cnn_gives_the_same_bytes_over_grpc_in_memory_and_after_a_resume(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "examples/small_cnn.py", tmp_path)
    given = {"learner.network": "small_cnn:network", "protocol": "si-mate", "seeds": 2, "game.steps": 20}
    over_grpc = quidpro.run(given, epochs=4, out="grpc", quiet=True)
    in_memory = quidpro.run(given, epochs=2, transport="memory", out="memory", quiet=True)
    quidpro.resume(in_memory, epochs=4, quiet=True)
    assert metrics_bytes(in_memory) == metrics_bytes(over_grpc)
    assert over_grpc.metrics["messages_request"].sum() > 0


def test_a_faulty_module_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(BadInput, match="Transposed: its module returned"):
        quidpro.run({"learner.network": f"{HERE}:Transposed"}, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_check_finds_randomness_that_shows_only_in_play():
    name = f"{HERE}:LateNoise"
    *_, last = PluginChecks(plugin_kind(name), name, {})
    assert last.description == "repeats itself" and "torch's global generator" in last.problem


def test_a_network_travels_with_the_users_other_code():
    assert plugins_of(plan_for(f"population.1.learner.network={HERE}:plain")) == {f"{HERE}:plain"}


def returns_of(policies, episodes):
    env, total = policies[0].parallel_env(), 0
    for episode in range(episodes):
        observations, infos = env.reset(seed=episode)
        for policy in policies:
            policy.reset()
        while env.agents:
            actions = {name: policies[int(name[-1])](observations[name], infos[name]) for name in env.agents}
            observations, rewards, _, _, infos = env.step(actions)
            total += np.array(list(rewards.values()))
    return total / episodes


def test_a_recurrent_policy_plays_as_well_outside_its_run(tmp_path):
    given = {"game": f"{HERE}:Cue", "learner.network": "gru", "learner.lr": 0.01, "game.steps": 3}
    run = quidpro.run(
        given, protocol="none", transport="memory", epochs=40, episodes=200, out=tmp_path, quiet=True
    )
    assert returns_of([quidpro.policy(run, name) for name in (0, "agent_1")], 50).min() > 0.9
    with pytest.raises(BadInput, match="has no agent 2"):
        quidpro.policy(run, 2)
    with pytest.raises(BadInput, match="has no seed 1"):
        quidpro.policy(run, 0, 1)
    with pytest.raises(BadInput, match=r"the shape \(3,\)"):
        quidpro.policy(run)([0, 0, 0])
    assert {quidpro.policy(run)([1, 0], {"action_mask": [0, 1]}) for _ in range(2)} == {1}


def test_a_policy_plays_a_turn_based_game_that_was_given_a_render_mode(train):
    game = "game=pettingzoo.classic.tictactoe.tictactoe:env game.render_mode=rgb_array"
    run = train(f"{game} transport=memory epochs=1 episodes=1 history=2")
    assert returns_of([quidpro.policy(run, agent) for agent in (0, 1)], 3).sum() == 0
