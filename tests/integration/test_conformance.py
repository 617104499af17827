"""`quidpro check --agent`, on the example agents and on copies with a planted fault."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import psutil
import pytest

from orchestrator.cli.app import main
from orchestrator.experiments.checking.rules import RULES, RuleBroken, check_slots
from orchestrator.storage.epoch import Epoch
from quidpro.exchange.trace import NEGOTIATE
from tests.support.runs import plan_for, wait_until

ROOT = Path(__file__).parents[2]
PYTHON_AGENT, NODE_AGENT = ROOT / "examples/foreign_agent.py", ROOT / "examples/node/agent.js"
SHORT = ["game.steps=4", "epochs=2"]


@pytest.fixture
def check(fork_server, monkeypatch, capsys):
    """Returns the exit code, each rule's status, and the error."""
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def check(command, *words):
        code = main(["check", "--agent", shlex.join(map(str, command)), *SHORT, *words])
        printed = capsys.readouterr()
        return (
            code,
            {rule: status for status, rule in re.findall(r"(?m)^  (\w+) +(\S+)", printed.out)},
            printed.err,
        )

    return check


@pytest.fixture
def planted(tmp_path):
    def planted(*changes):
        text = PYTHON_AGENT.read_text()
        # Faster heartbeats shorten the check.
        for sound, faulty in [*changes, ('["timeout_s"] / 8', '["timeout_s"] / 50')]:
            assert text.count(sound) == 1
            text = text.replace(sound, faulty)
        (path := tmp_path / "agent.py").write_text(text)
        return sys.executable, path

    return planted


def test_the_python_example_passes_without_the_optional_features(check):
    code, statuses, error = check([sys.executable, PYTHON_AGENT], "control.tls=true")
    assert code == 0, error
    assert statuses == dict.fromkeys(RULES, "ok") | dict.fromkeys(
        ["masks", "absences", "transfers"], "skipped"
    )


@pytest.mark.skipif(
    not (shutil.which("node") and NODE_AGENT.with_name("node_modules").exists()),
    reason="needs Node.js, and `npm install --prefix examples/node`",
)
def test_the_node_example_keeps_every_rule(check):
    code, statuses, error = check(["node", NODE_AGENT], "network.window=3")
    assert code == 0, error
    assert statuses == dict.fromkeys(RULES, "ok") | {"transfers": "skipped"}


# By rule: a piece of the Python example, what replaces it, and what the check must say.
FAULTS = {
    "ready": ('return f"{host}:{port}"', "return str(port)", r"its address is '\d+'"),
    "link-keys": ("if peer not in keys or", "if False and", "wrong key"),
    "actions": ("die.randrange(count) for", "count for", "action holds a number outside -1 to 3"),
    "rounds": ("VALUE_TYPE_FLOAT32", "VALUE_TYPE_INT32", "its values are not float32"),
    "reports": ("control.Report(epoch=epoch)", "control.Report(epoch=epoch - 1)", "a Report of epoch 0"),
    "traffic": ("messages=messages, frames=1", "messages=1, frames=1", "role 1 counted 4 action messages"),
    "heartbeats": ("self.tell(heartbeat=control.Heartbeat())", "pass", "silent|0 came"),
    "save": ("Saved(epoch=order.save.epoch)", 'Saved(epoch=order.save.epoch, state=b"1")', "not safetensors"),
    "failure": ("isinstance(error, broken)", "False", "a Failure that is not recoverable"),
    "restore": ("range(assignment.epoch + 1,", "range(1,", "out of turn"),
    "masks": ("version=VERSION,", 'version=VERSION, features=["masks"],', "mask forbids its action"),
}


@pytest.mark.parametrize("rule", FAULTS)
def test_a_planted_fault_is_named(check, planted, rule):
    sound, faulty, explanation = FAULTS[rule]
    code, statuses, error = check(planted((sound, faulty)))
    assert (code, statuses.popitem()) == (2, (rule, "FAILED")), error
    assert re.search(f"(?s)broke the rule `{rule}`.*({explanation})", error), error


def test_a_message_to_an_absent_peer_is_found(check, planted):
    claim = ("version=VERSION,", 'version=VERSION, features=["absences"],')
    code, statuses, error = check(planted(claim, (" if reward > 0 else None", "")))
    assert (code, statuses.popitem()) == (2, ("absences", "FAILED")), error
    assert re.search(r"role 1 sent role \d a request in .* did not play", error)


def test_a_protocol_with_transfers_needs_the_feature(check):
    code, statuses, error = check([sys.executable, PYTHON_AGENT], "protocol=team")
    assert (code, statuses) == (2, {"hello": "ok", "transfers": "FAILED"}), error


def test_a_bargain_is_open_to_absent_agents_but_not_for_practice():
    def propose(episode):
        line = {"sender": "0", "receiver": "1", "kind": "proposal", "phase": NEGOTIATE, "step": 0}
        epoch = Epoch(1, {}, {}, {}, [json.dumps(line | {"episode": episode})])
        check_slots(epoch, "0", plan_for("game=ipd protocol=pact episodes=2"))

    propose(episode=0)
    with pytest.raises(RuleBroken, match="for practice"):
        propose(episode=1)


def test_an_agent_that_does_not_repeat_itself_passes_with_a_warning(check, planted):
    code, statuses, _ = check(planted(('f"{seed}/{self.links.role}/{epoch}"', "")), "game=ipd", "episodes=50")
    assert (code, statuses["repeatability"]) == (0, "warning")


def test_an_agent_that_never_connects_is_quoted_and_killed_with_its_children(check):
    code, _, error = check(["sh", "-c", "sleep 100 & echo child $!; wait"], "control.wait_s=0.5")
    assert code == 2 and "`hello`" in error and "did not join in 0.5 s" in error
    child = int(re.search(r"Its output ends:\n  child (\d+)", error)[1])

    def has_ended():
        try:
            return psutil.Process(child).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(has_ended)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "give either a name"),
        (["mate", "--agent", "true"], "give either a name"),
        (["--agent", ""], "does not begin with a program"),
        (["--agent", "./no-such-agent"], "does not begin with a program"),
        (["--agent", "node 'agent.js"], "No closing quotation"),
        (["--agent", "true", "transport=mqtt"], "checked over gRPC"),
        (["--agent", "true", "epochs=1"], "two or more"),
    ],
)
def test_bad_input_is_refused(monkeypatch, capsys, words, complaint):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert main(["check", *words]) == 2
    assert complaint in capsys.readouterr().err


def test_the_manual_names_the_same_rules():
    table = (ROOT / "docs/reference/wire-protocol.md").read_text("utf-8").split("\n## ")
    rules = next(section for section in table if section.startswith("Rules\n"))
    assert re.findall(r"(?m)^\| `([\w-]+)` \|", rules) == list(RULES)
