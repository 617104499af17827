"""Gymnasium's tuples, turn-based games, and the shapes of observations."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from pettingzoo.classic.connect_four.connect_four import env as connect_four

from env_server.adapters.pictures import find_shapes, looks_channels_last
from orchestrator.experiments.checking.checks import plugin_kind
from orchestrator.experiments.checking.dry_run import dry_run
from quidpro import BadInput
from tests.support.in_process import RECORDER, Stage
from tests.support.runs import plan_for

OWN = "game=tests.support.environments"
CONNECT_FOUR = "game=pettingzoo.classic.connect_four.connect_four:env"
PURSUIT = "game=pettingzoo.sisl.pursuit.pursuit:parallel_env game.n_pursuers=2 game.max_cycles=4"


@pytest.mark.parametrize(
    ("words", "steps", "shape"),
    [
        ("game=lbforaging:Foraging-8x8-2p-2f-v3", 50, None),
        ("game=rware:rware-tiny-2ag-v2 game.max_steps=6", 6, None),
        (f"{CONNECT_FOUR} game.steps=42 learner.network=cnn", 42, (6, 7, 2)),
        (f"{PURSUIT} learner.network=cnn", 4, (7, 7, 3)),
        ("game=mpe2.simple_spread_v4:parallel_env game.continuous_actions=true game.max_cycles=4", 4, None),
        ("game=pettingzoo.classic.rps.rps:env", 15, None),
    ],
)
def test_the_fields_environments_train_as_they_come(words, steps, shape):
    stage = Stage(f"{words} episodes=2 protocol=mate game_cores=1")
    spec = stage.plan.game
    assert (spec.steps, spec.observation_shapes) == (steps, shape and (shape, shape))
    assert spec.channels_last == bool(shape)
    assert stage.play(2)["0"]["critic_loss"] > 0


def test_lbforaging_resumes_exactly_although_it_remembers_where_its_players_stood():
    def returns(words, restart_after=None):
        game = "game=lbforaging:Foraging-5x5-4p-1f-v3 game.steps=8 protocol=none learner=random"
        return dry_run(
            plan_for(f"{game} epochs=2 episodes=6 seeds=4 transport=memory {words}"), restart_after
        )

    def same(words):
        whole, resumed = returns(words), returns(words, 1)
        return all(np.array_equal(whole[key], resumed[key]) for key in whole)

    assert same("") and not same("game.fresh_copies=false")


@pytest.mark.parametrize("name", ["Pair", "tests/Pair-v0"])
def test_tuples_carry_masks_shared_rewards_and_early_ends(name):
    stage = Stage(f"{OWN}:{name} learner={RECORDER} episodes=2")
    figures = stage.play()["env"]
    assert (figures["return_0"], figures["return_1"], figures["info_time"]) == (4, 2, 2.5)
    assert stage.plan.game.observation_shapes == ((2, 3, 3),) * 2 and not stage.plan.game.channels_last
    # The picture comes first, although its key does not.
    assert stage.rollout(0).observations[3, 0, 0].tolist() == [1] * 18 + [3]
    assert plugin_kind(f"tests.support.environments:{name}") == "game"


def test_connect_four_is_played_as_pettingzoos_own_loop_plays_it():
    stage = Stage(f"{CONNECT_FOUR} game.steps=42 learner={RECORDER} protocol=none episodes=6")
    stage.play()
    for episode in range(6):
        (env := connect_four()).reset()
        step = 0
        for name in env.agent_iter():
            seen, reward, done, _, _ = env.last()
            mover, other = (stage.rollout(int(name[-1]) ^ flip) for flip in (0, 1))
            if done:
                assert mover.rewards[:, 0, episode].sum() == mover.rewards[step - 1, 0, episode] == reward
                assert mover.terminated[step - 1, 0, episode] and mover.active[:, 0, episode].sum() == step
                env.step(None)
                continue
            at = step, 0, episode
            assert mover.observations[at].tolist() == [*seen["observation"].ravel(), *seen["action_mask"], 1]
            assert mover.allowed[at].tolist() == [*seen["action_mask"], False]
            assert other.allowed[at].tolist() == [False] * 7 + [True] and not other.observations[at][-1]
            env.step(int(mover.actions[at]))
            step += 1


@pytest.mark.parametrize("blind", [False, True])
def test_rewards_reach_an_agent_while_it_waits_and_infos_count_once(blind):
    stage = Stage(f"{OWN}:Bait game.blind={blind} learner={RECORDER} protocol=none episodes=8")
    figures, a, b = stage.play()["env"], stage.rollout(0), stage.rollout(1)
    moves = np.stack([a.actions[0], b.actions[1], a.actions[2], b.actions[3]])
    assert 0 < moves.mean() < 1 and figures["info_took"] == moves.mean()
    assert np.array_equal(a.rewards, [moves[0], -3 * moves[0], moves[2], -3 * moves[2]])
    assert np.array_equal(b.rewards, [0 * moves[0], moves[1], -3 * moves[1], moves[3]])


@pytest.mark.parametrize("learner", ["actor-critic", "ppo learner.minibatches=2"])
def test_waiting_is_not_counted_as_a_choice(learner):
    entropy = Stage(f"{OWN}:Bait learner={learner}").play()["0"]["entropy"]
    assert entropy == pytest.approx(np.log(2), abs=0.05)


def test_agents_learn_from_what_follows_their_turns():
    figures = Stage(f"{OWN}:Bait protocol=none learner.lr=0.01 learner.layers=1 episodes=12").play(50)["env"]
    # Only the game's last move goes unpunished.
    assert figures["return_0"] > -0.3 and figures["return_1"] > 0.7


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (f"{OWN}:Bait game.continuous=true", "turn-based, which needs discrete actions"),
        (f"{OWN}:Bait game.immortal=true", r"step\(None\) did not remove it"),
        (f"{OWN}:Pair game.rewards=[1,2,3]", "rewards must have an entry for each of 2 agents"),
        (f"{OWN}:tests/Pear-v0", "Did you mean: `Pair`"),
        ("game=gymnasium:CartPole-v1", "Tuples with a space for each agent"),
        ("game=nowhere:Foraging-v3", "nowhere is neither installed nor a file"),
    ],
)
def test_an_environment_that_breaks_its_convention_is_refused(words, cause):
    with pytest.raises(BadInput, match=cause):
        plan_for(words)


def test_a_shape_is_stated_only_where_the_features_begin_with_a_picture():
    picture = Box(0, 1, (4, 5, 2))
    assert find_shapes([Dict(a=picture, b=Discrete(3)), Discrete(3)]) == ((4, 5, 2), (3,))
    assert find_shapes([Dict(action_mask=Box(0, 1, (3,)), observation=picture)] * 2) is None
    assert not plan_for(
        "game=tests.support.zoo:Picture game.picture_layout=channels-first"
    ).game.channels_last


def test_the_planes_axis_is_told_from_the_shape():
    assert all(looks_channels_last([shape]) for shape in [(8, 8, 111), (210, 160, 3), (3, 3, 3)])
    assert not any(looks_channels_last([shape]) for shape in [(5, 3, 3), (4, 60, 80), (6, 7)])
