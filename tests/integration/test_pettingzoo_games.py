"""`game=module:factory`: any PettingZoo parallel environment."""

import random
import sys

import numpy as np
import pytest
import torch

from env_server.games import find_game
from orchestrator import resume
from orchestrator.config import resolve
from orchestrator.config.migration import migrate
from orchestrator.experiments.checking.dry_run import dry_run
from quidpro.dice import Dice
from quidpro.errors import BadInput, RunFailed
from tests.support.runs import metrics_bytes, plan_for

OWN, ZOO = "game=tests.support.games", "game=tests.support.zoo"


def last_epoch(words):
    record = dry_run(plan_for(f"{words} epochs=1 episodes=2 transport=memory"))
    return {name: values.sum() for (_, name), values in record.items()}


@pytest.mark.parametrize(
    ("words", "agents", "steps"),
    [
        ("game=pettingzoo.classic.rps.rps:parallel_env", 2, 15),
        ("game=mpe2.simple_speaker_listener_v4:parallel_env game.max_cycles=8", 2, 8),
    ],
)
def test_the_ecosystems_environments_train_over_grpc(train, words, agents, steps):
    run = train(words, episodes=3)
    assert (run.config["agents"], run.config["game.steps"]) == (agents, steps)
    assert run.metrics["critic_loss"].gt(0).all() and run.metrics["entropy"].is_unique
    assert run.traffic.query("kind == 'improvement'")["messages"].sum() == 3 * 3 * steps * agents


def test_agents_may_have_different_spaces_and_leave_early():
    game = plan_for(f"{OWN}:Relay").game
    assert (game.observation_sizes, game.action_counts, game.steps) == ((4, 6, 6), (2, 6, 5), 6)
    figures = last_epoch(f"{OWN}:Relay game.pay=10")
    assert [figures[f"return_{agent}"] for agent in range(3)] == [20, 40, 60]
    # Three talk for two steps, then two for two steps, and the last has nobody to tell.
    assert figures["messages_improvement"] == 2 * (2 * 3 * 2 + 2 * 2 * 1)
    assert figures["info_time"] == 3.5 and "info_remark" not in figures


def test_an_idle_agent_plays_a_legal_action():
    assert last_epoch(f"{OWN}:Relay protocol=gifting")["gift_rate"] > 0


def test_an_outside_game_resumes_and_gives_the_same_results_in_memory(train):
    words = f"{OWN}:Varies seeds=2 episodes=2 network.window=episode"
    resumed = resume(train(words, epochs=1), epochs=3, quiet=True)
    assert metrics_bytes(resumed) == metrics_bytes(train(words, transport="memory"))


def test_a_long_game_is_played_to_its_end():
    assert last_epoch(f"{OWN}:Relay game.last=400 protocol=none learner=random")["return_2"] == 400


def test_a_game_is_cut_short_only_on_request(train):
    assert last_epoch(f"{OWN}:Lengthens game.steps=5")["return_2"] == 5
    with pytest.raises(RunFailed, match=r"Lengthens: an episode outlasted the 6 steps.*game\.steps"):
        train(f"{OWN}:Lengthens transport=memory")


def test_a_factory_that_has_a_parameter_of_quidpros_gets_its_value():
    plan = plan_for(f"{OWN}:with_own_names")
    assert (plan.game.steps, plan.game.gamma) == (12, 0.5)
    assert last_epoch(f"{OWN}:with_own_names game.steps=20 game.gamma=1 agents=3")["return_2"] == 20 * 3


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (f"{OWN}:Mixed", "'long' has discrete actions and agent 'short' continuous ones"),
        (f"{OWN}:Misshapen", r"agent 'middle' is of shape \[4\], but its space is Box"),
        (f"{OWN}:OldStyle", r"reset\(\) must return \(observations, infos\)"),
        (f"{OWN}:Relay game.pay=[1,2]", "not one finite number"),
        (f"{OWN}:Relay game.lats=3", "unexpected keyword argument 'lats'"),
        (f"{OWN}:Relay agents=4", "it has 3 agents"),
        (f"{OWN}:Relay game.last=1e9", "not over after 5000 steps. Set game.steps"),
        ("game=mpe2.simple_v3:parallel_env", "needs 2 to"),
        ("game=builtins:object", "no PettingZoo or Gymnasium environment"),
        (f"{OWN}:clashing", "clashes with quidpro's own game.truncate"),
        ("game=math:pi", "neither a Game nor"),
    ],
)
def test_a_game_that_cannot_be_played_is_refused_before_anything_starts(words, cause):
    with pytest.raises(BadInput, match=cause) as refusal:
        plan_for(words)
    assert words.split()[0] in str(refusal.value)


@pytest.mark.parametrize("words", ["Picture", "Map"])
def test_default_settings_learn_from_pictures_and_far_places(train, words):
    metrics = train(f"{ZOO}:{words} protocol=none transport=memory network.window=episode epochs=100").metrics
    assert metrics[["return_0", "return_1"]].tail(5).mean().min() > 9


@pytest.mark.parametrize(
    ("words", "ranges"),
    [
        ("Picture", [[0, 2 * 243, 0, 255]]),
        ("Map game.origin=100 game.low=0 game.high=1000", [[0, 2, 0, 1000], [3, 2, 0, 1000]]),
        ("Map game.origin=100 game.low=0 game.high=1e9", [[0, 2, 0, 512], [3, 2, 0, 512]]),
        ("Plain", []),
        ("Picture game.autoscale_inputs=false", None),
    ],
)
def test_only_large_features_are_scaled_and_by_their_bounds_if_those_are_real(words, ranges):
    assert plan_for(f"{ZOO}:{words}").run.game.options["autoscale_ranges"] == ranges


def test_a_range_may_reach_the_last_feature_and_no_further():
    plan_for(f"{ZOO}:Map game.autoscale_ranges=[[4,2,0,9]]")
    with pytest.raises(BadInput, match="ends at feature 6, but the agents' features are numbered 0 to 5"):
        plan_for(f"{ZOO}:Map game.autoscale_ranges=[[4,3,0,9]]")


def test_a_stored_run_keeps_the_scale_that_it_was_trained_with(train):
    def first_input(flat):
        game = find_game(flat["game"])
        game = game(game.Settings(**resolve(flat).run.game.options), None)
        game.set_up(Dice([0]))
        game.reset(Dice([0]), 1)
        return game.observe()[0][0, 0, 0]

    stored = train(f"{ZOO}:Map transport=memory", epochs=1).config
    assert abs(first_input(stored)) < 1.5 and first_input(stored | {"game.origin": 0}) < -100
    assert (
        first_input(migrate({key: value for key, value in stored.items() if "autoscale" not in key}))
        >= 50_000
    )


def test_what_a_module_draws_on_import_repeats_and_leaves_the_generators_alone(tmp_path, monkeypatch):
    (tmp_path / "drawn_map.py").write_text(
        "import random, numpy\nfrom tests.support.zoo import Plain\n"
        "MAP = random.random(), numpy.random.random()\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    maps = set()
    for seed in (1, 2):
        random.seed(seed), np.random.seed(seed)
        find_game("drawn_map:Plain")
        maps.add(sys.modules.pop("drawn_map").MAP)
        assert random.random() == random.Random(seed).random()
        assert np.random.random() == np.random.RandomState(seed).random()
    assert len(maps) == 1


def test_a_module_draws_the_same_from_torch_in_a_process_that_has_yet_to_import_it(tmp_path, monkeypatch):
    (tmp_path / "torch_map.py").write_text(
        "import torch\nfrom tests.support.zoo import Plain\nMAP = torch.rand(1).item()\n"
    )
    # Torch cannot be imported twice, so this takes its name.
    (tmp_path / "torch.py").write_text(
        "from loaded_torch import default_generator, get_rng_state, rand, set_rng_state\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "loaded_torch", torch)
    finders = sys.meta_path.copy()
    find_game("torch_map:Plain")
    expected = sys.modules.pop("torch_map").MAP
    monkeypatch.delitem(sys.modules, "torch")
    find_game("torch_map:Plain")
    assert expected == sys.modules.pop("torch_map").MAP and sys.meta_path == finders


@pytest.mark.parametrize("source", ["random", "numpy", "reseeded", "torch"])
def test_global_generators_repeat_by_seed_and_are_left_as_they_were(source):
    def returns(words, own_seed):
        def draw():
            return random.random(), np.random.normal(), torch.rand(1).item()

        def seed():
            random.seed(own_seed), np.random.seed(own_seed), torch.manual_seed(own_seed)
            # An odd number leaves a spare normal in numpy's state.
            np.random.normal(size=own_seed)

        seed()
        record = dry_run(plan_for(f"{ZOO}:Careless game.source={source} epochs=2 episodes=2 {words}"), 1)
        after = draw()
        seed()
        assert after == draw()
        return [record[epoch, "return_0"][0].tolist() for epoch in (1, 2)]

    both = returns("transport=memory seeds=2", 1)
    assert returns("transport=memory seed=1", 2) == [row[1:] for row in both] and len(np.unique(both)) == 4


def test_global_generators_repeat_on_every_transport_and_after_a_resumption(train):
    words = f"{ZOO}:Careless game.source=reseeded seeds=2 episodes=2"
    resumed = resume(train(words, epochs=1, transport="grpc"), epochs=3, quiet=True)
    assert metrics_bytes(resumed) == metrics_bytes(train(words, transport="memory"))


def test_every_copy_is_closed(train, tmp_path):
    words = f"{ZOO}:Tidy game.log={(log := tmp_path / 'log')} seeds=2 episodes=3"
    train(words, epochs=1)
    dry_run(plan_for(f"{words} epochs=2 transport=memory"), restart_after=1)
    with pytest.raises(BadInput, match=r"all discrete .* or all continuous"):
        plan_for(f"{words} game.mixed=true")
    assert log.read_text().count("-") == log.read_text().count("+") > 3 * 6
