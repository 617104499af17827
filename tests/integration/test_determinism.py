import pytest

import orchestrator
from agent_node.learners.actor_critic import ActorCritic
from orchestrator.runtime.placement import place_roles
from tests.support.runs import metrics_bytes, plan_for

SHORT = "agents=3 game.steps=12 network.window=5"


class Heir(ActorCritic):
    pass


@pytest.mark.parametrize("seeds", [1, 7])
@pytest.mark.parametrize("episodes", [1, 10])
def test_metrics_are_the_same_on_grpc_and_in_memory(train, seeds, episodes):
    words = f"{SHORT} seeds={seeds} episodes={episodes}"
    assert metrics_bytes(train(words)) == metrics_bytes(train(words, transport="memory"))


def test_a_seed_gives_the_same_rows_alone_as_among_others(train):
    alone, among_others = train(f"{SHORT} seed=2").metrics, train(f"{SHORT} seeds=4").metrics
    assert alone.equals(among_others[among_others["seed"] == 2].reset_index(drop=True))
    assert among_others.groupby("seed")["critic_loss"].first().nunique() == 4


def test_the_order_in_which_roles_start_and_answer_changes_nothing(train):
    unhurried = train(SHORT, protocol="tests.support.slow_frames:Dawdling")
    assert metrics_bytes(unhurried) == metrics_bytes(train(SHORT))


def test_a_run_repeats_from_its_config(train, tmp_path):
    first = train(f"{SHORT} protocol=mate protocol.token=1.5 profile=tuned")
    again = orchestrator.run(first.path / "config.yaml", out=tmp_path / "again", quiet=True)
    assert metrics_bytes(again) == metrics_bytes(first)
    assert again.config == first.config


def test_a_subclass_of_a_separable_learner_is_not_taken_for_one():
    words = "transport=memory seeds=4"
    assert len(place_roles(plan_for(words), cores=2)) == 2
    assert len(place_roles(plan_for(f"{words} learner={__name__}:Heir"), cores=2)) == 1


def test_finished_episodes_send_the_server_nothing(train):
    run = train("game=tests.support.in_process:Brief episodes=5 seeds=2 transport=memory")
    sent = run.traffic.groupby("kind")[["messages", "delivered"]].sum()
    # With two agents, each sends one improvement in every step that it plays.
    assert sent.loc["action"].tolist() == sent.loc["improvement"].tolist()
    assert (sent.loc["observation"] - sent.loc["action"]).tolist() == [2 * 3 * 5 * 2] * 2
