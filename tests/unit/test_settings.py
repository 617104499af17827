"""What users type: defaults, precedence and refusals."""

import re
import subprocess
import sys

import pytest

from orchestrator.cli.app import main
from orchestrator.config import gather, resolve
from orchestrator.config.sources import PRESETS
from quidpro.errors import BadInput
from tests.support.runs import plan_for


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("epocs=5", "epocs is not a setting. The nearest valid key is epochs."),
        ("network.windwo=5", "network.windwo is not a setting. The nearest valid key is network.window."),
        ("protocol.token=2", "only to mate, mediate. `quidpro list` shows the valid keys."),
        ("learner.rl=1", "The nearest valid key is learner.lr."),
        ("lr=0.1", "lr is not a setting. The nearest valid key is learner.lr."),
        ("protocol.token=2", "protocol.token does not apply to protocol=si-mate, only to mate"),
        ("game=ipd game.size=4", "game.size does not apply to game=ipd"),
        ("learner=random learner.lr=1", "learner.lr does not apply to learner=random"),
        ("protocol=simate", "Did you mean 'si-mate'?"),
        ("game=con", "Did you mean 'coin'?"),
        ("transport=grcp", "Did you mean 'grpc'?"),
        ("profile=tunde", "Did you mean 'tuned'?"),
        ("network.window=epsiode", "Did you mean 'episode'?"),
        ("network.window=0", "network.window=0: input should be greater than 0"),
        ("epochs=0", "epochs=0: input should be greater than or equal to 1"),
        ("seeds=1.5", "seeds=1.5: input should be a valid integer"),
        ("seeds=true", "seeds=true: give a number"),
        ("agents=1", "agents=1: input should be greater than or equal to 2"),
        ("agents=-1", "agents=-1: input should be greater than or equal to 2"),
        ("learner.lr=NaN", "learner.lr=nan: input should be a finite number"),
        ("protocol.alpha=-1", "protocol.alpha=-1: input should be greater than or equal to 0"),
        ("game=ipd agents=3", "agents: this game is for 2 agents"),
        ("agents=4 game.size=2", "game.size: 4 agents and a coin do not fit"),
        ("deviants.7=silent", "deviants.7: the agents are numbered 0 to 1"),
        ("population.2.learner.lr=1", "population.2: the agents are numbered 0 to 1"),
        ("population=random", "as in population.0.learner=ppo"),
        ("timeout_s=1e10", "timeout_s=10000000000.0: input should be less than"),
        (f"epochs={'9' * 300}", "input should be less than"),
        (f"protocol=pact episodes={'9' * 400}", "input should be less than"),
        ("episodes=1e9 trace.epochs=1 trace.episodes=0-9,5-", "links comes to 900,000,000,000, over"),
        ("metrics.host=caf\udce9", "'metrics.host=caf\\udce9' is not plain text in UTF-8"),
        ("network.topology=~\0", "is not plain text in UTF-8"),
        ("prior_epochs.=1", "prior_epochs. is not a setting"),
        pytest.param("seed=" + '{"a":' * 2000 + "1" + "}" * 2000, "a valid integer", id="nested"),
        ("seeds=2 seeds=3", "seeds is given twice"),
        ("seeds=2 3", "'3' is not of the form key=value"),
        ("dmeo", "Did you mean 'demo'?"),
        ("game=stag", "Did you mean 'stag-hunt'?"),
        ("deviants.0=lier", "Did you mean 'liar'?"),
        ("protocol=mate,none seeds=2", "use: quidpro sweep protocol=mate,none seeds=2 --out DIR"),
        ("demo agents=2,4 --out a", "use: quidpro sweep demo agents=2,4 --out a"),
        ("-m seed=1,2", "use: quidpro sweep seed=1,2 --out DIR"),
        ("out=a", "The only option is --out DIR"),
        ("missing.yaml", "missing.yaml: No such file or directory"),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_leaves_nothing(words, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["run", *words.split()]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "words",
    [
        "run game=overcooked",
        "run gpu=0",
        "run learner.batch_size=8",
        "run transport=zmq",
        "run network.topology=small-world",
        "run deviants.0=greedy",
        "run baseline",
        "run trace.epochs=1,2 epochs=0",
        "list qmix",
    ],
)
def test_nothing_is_suggested_that_is_not_near(words, capsys):
    assert main(words.split()) == 2
    assert not re.search("Did you mean|nearest|sweep", capsys.readouterr().err)


def test_the_defaults_are_the_papers():
    run = plan_for("agents=4").run
    assert (run.game.options["size"], run.epochs, run.episodes) == (5, 5000, 10)
    assert (run.protocol.name, run.protocol.options["alpha"], run.learner.options["lr"]) == (
        "si-mate",
        2,
        1e-3,
    )


@pytest.mark.parametrize(
    ("games", "protocol", "learner"),
    [
        ("coin tests.support.games:Relay", "si-mate", "actor-critic"),
        ("harvest IPD stag_hunt chicken", "mate", "actor-critic"),
        ("pd grid conflict public-goods", "dcl", "dcl"),
    ],
)
def test_the_default_protocol_follows_the_game(games, protocol, learner):
    for game in games.split():
        named = plan_for(f"game={game} protocol={protocol} learner={learner}")
        assert plan_for(f"game={game}").run == named.run


@pytest.mark.parametrize(
    "words", ["learner=ppo", "protocol.token=2", "learner.gae_lambda=0", "network.window=episode"]
)
def test_a_refusal_says_where_a_protocol_that_nobody_named_came_from(words):
    with pytest.raises(BadInput, match="protocol=dcl is the default for game=pd; choose another"):
        plan_for(f"game=pd {words}")
    assert plan_for(f"game=pd protocol=mate {words}").run.protocol.name == "mate"


def test_a_typed_key_wins_over_a_preset_which_wins_over_the_profile():
    learner = resolve(gather("demo", {"learner.entropy": 0.5})).run.learner.options
    assert (learner["entropy"], learner["gae_lambda"], learner["lr"]) == (0.5, 0.7, 0.012)


def test_another_protocol_leaves_the_files_protocol_settings_behind():
    run = resolve(gather({"protocol": {"name": "si-mate", "alpha": 3}}, {"protocol": "mate"})).run
    assert run.protocol.options.keys() >= {"token"} and "alpha" not in run.protocol.options


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_resolves_and_is_listed(name, capsys):
    assert resolve(gather(name, {})).run.epochs > 0
    assert main(["list"]) == 0
    assert f"\n  {name} " in capsys.readouterr().out


def test_list_shows_a_protocols_settings_with_their_defaults(capsys):
    assert main(["list", "SI_MATE"]) == 0
    assert "protocol.alpha=2" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "unneeded"),
    [
        ("--help", "pydantic"),
        ("--help", "rich"),
        ("run --help", "numpy"),
        ("list", "torch"),
        ("run protocol=mate learner.lr=0", "torch"),
    ],
)
def test_help_and_checking_import_nothing_heavy(words, unneeded):
    command = [sys.executable, "-X", "importtime", "-m", "quidpro", *words.split()]
    imported = subprocess.run(command, capture_output=True, text=True).stderr.split()
    assert "orchestrator.cli.app" in imported
    assert unneeded not in imported
