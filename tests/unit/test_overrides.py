from pathlib import Path

import pytest

from orchestrator.config import gather, parse_assignments, resolve
from tests.support.runs import plan_for


def over(source, words):
    return gather(source, parse_assignments(words.split()))


def config_of(words):
    return plan_for(words).run.model_dump(mode="json")


@pytest.mark.parametrize(
    "words", ["profile=tuned", "agents=6", "game=pd", "game=pd protocol=dcl", "learner=random"]
)
def test_a_new_choice_over_a_runs_config_brings_its_own_defaults(words):
    expected = resolve(over({"seeds": 3, "protocol": "si-mate"}, words)).run
    assert resolve(over(config_of("seeds=3"), words)).run == expected


def test_what_a_run_had_changed_stays_under_a_new_choice():
    own = "agents=4 epochs=7 learner.lr=0.02 game.size=9"
    assert resolve(over(config_of(own), "profile=tuned")).run == plan_for(f"{own} profile=tuned").run


@pytest.mark.parametrize("words", ["game.origin=100", "game.autoscale_inputs=false", "game.steps=3"])
def test_what_a_game_measured_is_measured_again_under_other_game_settings(words):
    game = "game=tests.support.zoo:Map game.low=-1e9"
    assert resolve(over(config_of(game), words)).run == plan_for(f"{game} {words}").run


def test_ranges_that_were_typed_stay_under_other_game_settings():
    config = config_of("game=tests.support.zoo:Map game.autoscale_ranges=[[0,1,0,9]]")
    assert over(config, "game.origin=100")["game.autoscale_ranges"] == [[0, 1, 0, 9]]


def test_a_config_of_the_first_release_keeps_only_what_it_had_changed():
    run = resolve(over(Path(__file__).parents[1] / "format-1" / "config.yaml", "agents=4 profile=tuned")).run
    assert (run.game.steps, run.learner.hidden, run.epochs) == (5, 4, 3)
    assert (run.game.size, run.learner.lr) == (5, 0.012)


@pytest.mark.parametrize("words", ["learner=random", "learner=ppo", "protocol=dcl"])
def test_a_presets_learner_settings_stay_behind_with_its_protocols_learner(words):
    assert "learner.gae_lambda" not in over("demo", words)
    assert over("demo", "protocol=mate")["learner.gae_lambda"] == 0.7


def test_settings_for_a_part_that_a_file_does_not_name_go_to_the_typed_one():
    run = resolve(over({"game.steps": 7, "learner.lr": 0.5}, "game=ipd learner=ppo")).run
    assert (run.game.options["steps"], run.learner.options["lr"]) == (7, 0.5)


def test_another_transport_leaves_a_files_broker_behind():
    assert over({"transport": "mqtt", "mqtt.prefix": "x"}, "transport=grpc") == {"transport": "grpc"}
