"""A run that was stored before a setting existed goes on with what the code did then."""

import shutil
from typing import Annotated

import pytest

import orchestrator
from agent_node.learners.actor_critic import ActorCritic
from agent_node.protocols.drive import Drive
from orchestrator.config import gather, parse_assignments, resolve
from orchestrator.config.grid import expand, parse_axes
from orchestrator.config.keys import fields
from orchestrator.config.migration import migrate
from orchestrator.config.resolve import CATALOGUE
from orchestrator.config.sources import read_file, to_yaml
from orchestrator.experiments.evaluation.preparation import prepare
from orchestrator.experiments.sweeps import assign_folders
from orchestrator.storage.checkpoints import Checkpoints
from orchestrator.storage.results import Run
from quidpro.errors import BadInput
from quidpro.settings import RunSettings
from quidpro.settings.base import Formerly
from tests.integration.test_format_1 import FOLDER
from tests.support.failures import TINY
from tests.support.runs import metrics_bytes, plan_for

# The settings of release 0.1.0. Never add to them: mark a new one `Formerly`.
FIRST_KEYS = {
    "game=coin": "steps gamma size",
    "game=harvest": "steps gamma",
    "game=ipd": "steps gamma",
    "game=pd": "steps gamma",
    "game=grid": "steps gamma",
    "game=conflict": "steps gamma",
    "game=public-goods": "steps gamma multiplier",
    "game=stag-hunt": "steps gamma",
    "game=chicken": "steps gamma",
    "protocol=none": "",
    "protocol=mate": "token improvement",
    "protocol=si-mate": "alpha line_18",
    "protocol=mediate": "token rate consensus",
    "protocol=drive": "",
    "protocol=gifting": "kind",
    "protocol=inequity-aversion": "alpha beta smoothing",
    "protocol=mediator": "plan_steps constrained hidden lr critic_lr multiplier_lr entropy "
    "decay_epochs decay_to",
    "protocol=contract": "max_fine levels explore_epochs",
    "protocol=dcl": "plan_steps decentralized incentive_compatible conditional",
    "learner=actor-critic": "hidden layers activation lr max_grad_norm gae_lambda entropy "
    "decay_epochs decay_to",
    "learner=ppo": "hidden layers activation lr max_grad_norm gae_lambda entropy decay_epochs decay_to "
    "critic_lr passes clip normalise",
    "learner=dcl": "estimator hidden layers lr critic_lr stand_in_lr max_grad_entry centre_returns "
    "incentive_weight entropy final_entropy entropy_epochs temperature temperature_epochs",
    "learner=random": "",
    "run": "game agents protocol learner profile epochs episodes seeds seed history learn "
    "trained_for network.topology network.degree network.window network.loss network.burst "
    "network.delay_ms network.jitter_ms network.deadline_ms network.partition.agents "
    "network.partition.epochs network.outage.agents network.outage.epochs deviants population "
    "transport mqtt.url mqtt.username mqtt.ca_file mqtt.cert_file mqtt.key_file "
    "mqtt.plain_text mqtt.prefix mqtt.broker launcher control.host control.port control.tls "
    "control.credentials control.wait_s compose.image ray.address ray.cpus ray.autoscale "
    "ray.wait_s metrics.host metrics.port metrics.linger_s timeout_s checkpoint_s recoveries "
    "tensorboard trace.epochs trace.episodes trace.seeds",
    "game=tests.support.games:Relay": "steps gamma truncate",
}
# Under DRIVE, today's profile normalises advantages. Agent 1 has a learner of its own.
WORDS = f"{TINY} protocol=drive transport=memory population.1.learner.lr=0.01"
FORMER = f"{WORDS} learner.normalise=false"


class Mine(ActorCritic):
    pass


class Grown(Drive):
    class Settings(Drive.Settings):
        bonus: Annotated[float, Formerly(0)] = 1


def without(flat, name):
    return {key: value for key, value in flat.items() if not key.endswith(f".{name}")}


def train(words, out):
    return orchestrator.run(parse_assignments(words.split()), out=out, quiet=True)


@pytest.fixture(scope="module")
def original(fork_server, tmp_path_factory):
    """A run of two epochs whose config.yaml and checkpoint lack `normalise`."""
    path = train(f"{FORMER} epochs=2", tmp_path_factory.mktemp("old") / "run").path
    (config := path / "config.yaml").write_bytes(to_yaml(without(read_file(config), "normalise")))
    checkpoint = (checkpoints := Checkpoints(path / "checkpoints")).latest(pytest.fail)
    checkpoint.experiment = without(checkpoint.experiment, "normalise")
    checkpoints.save(checkpoint)
    return path


@pytest.fixture
def old(original, tmp_path):
    return shutil.copytree(original, tmp_path / "sweep" / "run")


def normalises(run):
    return [run.member(agent).learner.options["normalise"] for agent in (0, 1)]


@pytest.mark.parametrize("choice", FIRST_KEYS)
def test_every_setting_added_since_the_first_release_has_a_former_value(choice):
    part, _, name = choice.partition("=")
    model = CATALOGUE[part][1](name) if name else RunSettings
    unmarked = {key for key, field in fields(model) if Formerly not in map(type, field.metadata)}
    assert unmarked <= set(FIRST_KEYS[choice].split())


def test_a_stored_run_and_its_population_read_with_the_former_value(old):
    assert normalises(plan_for(WORDS).run) == [True, True]
    config = Run(old).config
    assert (config["learner.normalise"], config["population.1.learner.normalise"]) == (False, False)


def test_a_resumed_run_goes_on_as_it_was_trained(old, tmp_path):
    with pytest.raises(BadInput, match="another experiment"):
        orchestrator.resume(old, learner={"normalise": True})
    resumed = orchestrator.resume(old, epochs=4, quiet=True)
    assert metrics_bytes(resumed) == metrics_bytes(train(f"{FORMER} epochs=4", tmp_path / "former"))
    assert metrics_bytes(resumed) != metrics_bytes(train(f"{WORDS} epochs=4", tmp_path / "today"))


def test_a_checkpoint_refuses_a_config_that_was_given_todays_value(old):
    (config := old / "config.yaml").write_bytes(to_yaml(read_file(config) | {"learner.normalise": True}))
    with pytest.raises(BadInput, match="normalise: the run has False"):
        orchestrator.resume(old, epochs=3, quiet=True)


@pytest.mark.parametrize("changes", [{}, {"agents": 4}])
def test_its_config_repeats_it(old, changes):
    assert normalises(resolve(gather(old / "config.yaml", changes)).run) == [False, False]


def test_an_evaluation_plays_it_as_it_was_trained(old):
    assert normalises(prepare(old, {}).plan.run) == [False, False]


def test_a_sweep_continues_it_only_under_the_former_value(old):
    (job,) = assign_folders(expand(None, parse_axes(f"{FORMER} epochs=3".split())), old.parent)
    assert job.path == old
    with pytest.raises(BadInput, match=r"holds a run with learner\.normalise=false"):
        assign_folders(expand(None, parse_axes(f"{WORDS} epochs=3".split())), old.parent)


def test_the_folder_of_the_first_release_keeps_its_variant_of_mediate():
    assert not plan_for("protocol=mediate").run.protocol.options["sovereign"]
    assert resolve(gather(FOLDER / "config.yaml", {})).run.protocol.options["sovereign"]


def test_a_users_class_may_mark_its_own_settings_and_inherits_those_of_a_built_in_one():
    stored = {"protocol": f"{__name__}:Grown", "learner": f"{__name__}:Mine"}
    added = {
        "protocol.bonus": 0,
        "learner.normalise": False,
        "learner.network": "mlp",
        "learner.device": "cpu",
    }
    general = migrate({})
    assert migrate(stored) == stored | general | added
    assert migrate(stored | {"protocol.bonus": 2})["protocol.bonus"] == 2
    assert migrate(stored, import_plugins=False).keys().isdisjoint(added)
