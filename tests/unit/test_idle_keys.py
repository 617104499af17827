"""Keys that would have no effect."""

from typing import Annotated

import pytest

import orchestrator
from agent_node import Protocol
from orchestrator.cli.app import main
from orchestrator.config import gather, parse_assignments, resolve
from orchestrator.config.idle import refuse_idle
from orchestrator.config.sources import to_yaml
from orchestrator.experiments.evaluation.preparation import prepare
from orchestrator.experiments.runs import execute
from quidpro.errors import BadInput
from quidpro.settings import Needs
from tests.support.runs import metrics_bytes, plan_for
from tests.unit.test_sweep_combinations import labels


class Fading(Protocol):
    class Settings(Protocol.Settings):
        fade_epochs: int = 0
        fade_to: Annotated[float, Needs("fade_epochs", other_than=0)] = 0.1
        retries: Annotated[int, Needs("network.topology", "ring")] = 1


# Settings whose last key has no effect, and a key that gives it one.
CASES = [
    ("learner.decay_to=0.5", "learner.decay_epochs=9"),
    ("learner.decay_to=0.1", "profile=tuned"),
    ("learner.decay_to=0", "learner.decay_epochs=9"),
    ("learner.layers=0 learner.hidden=9", "learner.layers=1"),
    ("learner=ppo learner.layers=0 learner.activation=relu", "learner.layers=1"),
    ("learner=ppo learner.entropy=0 learner.decay_epochs=9", "learner.entropy=1"),
    ("learn=false learner.lr=0.5", "learn=true"),
    ("game=pd learner.estimator=Exact learner.temperature=2", "learner.estimator=authors"),
    ("game=pd profile=tuned learner.temperature=2", "learner.estimator=lemma"),
    ("game=grid learner.temperature=1 learner.temperature_epochs=9", "learner.temperature=2"),
    ("game=pd learner.entropy_epochs=0 learner.final_entropy=0", "learner.entropy_epochs=9"),
    ("game=pd learner.stand_in_lr=0.5", "protocol.decentralized=true"),
    ("game=pd learner.stand_in_lr=0.5", "network.outage.agents=1"),
    (
        "game=pd protocol.incentive_compatible=false learner.incentive_weight=2",
        "protocol.incentive_compatible=true",
    ),
    ("protocol=mediator protocol.multiplier_lr=0.5", "protocol.constrained=true"),
    ("protocol=mediator protocol.decay_epochs=0 protocol.decay_to=0.5", "protocol.decay_epochs=9"),
    ("agents=4 network.topology=regular network.degree=4", "agents=5"),
    ("agents=7 network.topology=regular network.degree=8", "agents=9"),
    ("network.topology=regular network.degree=2", "agents=3"),
    ("agents=4 network.topology=ring network.degree=2", "network.topology=regular"),
    ("agents=4 network.degree=2", "network.topology=regular"),
    ("network.burst=4", "network.loss=0.1"),
    ("network.deadline_ms=4", "network.delay_ms=5"),
    ("network.stragglers.agents=1", "network.stragglers.delay_ms=5"),
    ("network.stragglers.delay_ms=5", "network.stragglers.agents=1"),
    ("trace.episodes=1", "trace.epochs=1"),
    ("trace.seeds=0", "trace.epochs=1"),
    (
        "game=tests.support.zoo:Map game.autoscale_inputs=false game.autoscale_ranges=[[0,1,0,9]]",
        "game.autoscale_inputs=true",
    ),
    ("network.loss=0 network.burst=4", "network.loss=0.1"),
    ("network.delay_ms=0 network.deadline_ms=4", "network.delay_ms=5"),
    ("mqtt.url=mqtt://localhost", "transport=mqtt"),
    ("transport=mqtt mqtt.url=mqtt://localhost mqtt.broker=amqtt", "mqtt.url=null"),
    ("ray.cpus=2", "launcher=ray"),
    ("compose.image=x", "launcher=compose"),
    ("control.host=localhost", "launcher=manual"),
    ("control.wait_s=5", "launcher=manual"),
    ("population.0.learner.decay_to=0.5", "population.0.learner.decay_epochs=9"),
    ("population.0.learner.decay_to=0.5", "learner.decay_epochs=9"),
    ("learner.decay_to=0.5", "population.1.learner.decay_epochs=9"),
    (
        "learner.decay_epochs=9 population.0.learner=ppo population.0.learner.decay_to=0.5",
        "population.0.learner.decay_epochs=9",
    ),
    (f"protocol={__name__}:Fading protocol.fade_to=0.5", "protocol.fade_epochs=9"),
    (f"protocol={__name__}:Fading protocol.retries=2", "network.topology=ring"),
]


def checked(source, words=""):
    given = gather(source, parse_assignments(words.split()))
    refuse_idle(given, (plan := resolve(given)).run)
    return plan


def last_key(words):
    return words.split()[-1].partition("=")[0]


@pytest.mark.parametrize(("words", "remedy"), CASES)
def test_a_key_is_refused_until_it_has_an_effect(words, remedy):
    with pytest.raises(BadInput, match=f"^{last_key(words)} "):
        checked(None, words)
    given = parse_assignments(words.split()) | parse_assignments([remedy])
    assert checked(given) == resolve(given)


@pytest.mark.parametrize("words", dict(CASES))
def test_a_runs_config_may_hold_such_a_key(words):
    stored = plan_for(words)
    assert checked(stored.run.model_dump(mode="json")).links == stored.links


def test_a_runs_idle_key_counts_once_a_typed_key_gives_it_an_effect():
    config = plan_for("learner.decay_to=0.5").run.model_dump(mode="json")
    assert checked(config, "learner.decay_epochs=9").run.learner.decay_to == 0.5


def test_a_key_typed_over_a_runs_config_is_refused(tmp_path, capsys):
    (path := tmp_path / "config.yaml").write_bytes(to_yaml(plan_for("epochs=1").run.model_dump(mode="json")))
    assert main(["run", str(path), "learner.decay_to=0.5", "--out", str(tmp_path / "run")]) == 2
    assert "learner.decay_to has no effect with learner.decay_epochs=0" in capsys.readouterr().err


def test_a_files_key_is_refused_unless_it_is_a_default_or_a_typed_key_made_it_idle(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("game: grid\nlearner.temperature: 3\nray.cpus: 1")
    assert checked(path).run.learner.temperature == 3
    assert checked(path, "profile=tuned").run == plan_for("game=grid profile=tuned").run
    path.write_text("learner.decay_to: 0.5")
    with pytest.raises(BadInput, match="decay_to has no effect"):
        checked(path, "agents=4")


def test_switching_off_what_is_off_is_no_mistake():
    plan = checked(None, "game=pd network.window=1 network.jitter_ms=0 mqtt.url=null")
    assert plan.run == plan_for("game=pd").run


def test_a_merged_key_may_be_idle_for_one_agent():
    shared = {"decay_epochs": 9, "decay_to": 0.5}
    run = checked({"learner": shared, "population.0.learner": shared | {"decay_epochs": 0}}).run
    assert [run.member(agent).learner.decay_epochs for agent in (0, 1)] == [0, 9]


def test_a_sweep_leaves_a_key_out_where_it_is_idle():
    assert labels("learner.decay_epochs=0,9 learner.decay_to=0.2,0.5") == [
        "learner.decay_epochs=0",
        "learner.decay_epochs=9 learner.decay_to=0.2",
        "learner.decay_epochs=9 learner.decay_to=0.5",
    ]
    assert len(labels("network.delay_ms=0,20 network.jitter_ms=5")) == 2
    with pytest.raises(BadInput, match="decay_to has no effect"):
        labels("agents=2,4 learner.decay_to=0.2,0.5")


def test_a_sweep_lowers_a_degree_to_what_the_agents_allow():
    assert labels("network.topology=regular agents=3,6,10 network.degree=6,8") == [
        "agents=3",
        "agents=6 network.degree=5",
        "agents=10 network.degree=6",
        "agents=10 network.degree=8",
    ]


def test_a_sweep_leaves_the_window_out_for_a_protocol_that_has_none():
    assert labels("protocol=si-mate,dcl network.window=1,episode") == [
        "protocol=si-mate network.window=1",
        "protocol=si-mate network.window=episode",
        "protocol=dcl",
    ]
    assert len(labels("protocol=si-mate,dcl network.window=episode")) == 2
    assert len(labels("protocol=si-mate,dcl", "demo")) == 2
    with pytest.raises(BadInput, match="exchanges at every step"):
        labels("protocol=dcl network.window=1,episode")


def test_a_stored_run_with_idle_keys_resumes_repeats_and_is_evaluated(fork_server, tmp_path):
    words = "game.steps=3 episodes=2 epochs=1 transport=memory learner.decay_to=0.5 network.topology=regular"
    old = execute(plan_for(words), tmp_path / "old", quiet=True)
    again = orchestrator.run(old.path / "config.yaml", epochs=2, out=tmp_path / "again", quiet=True)
    longer = orchestrator.resume(old, epochs=2, learner={"decay_to": 0.5}, quiet=True)
    assert metrics_bytes(longer) == metrics_bytes(again)
    assert prepare(old.path, {}).plan.run.learner.decay_to == 0.5
