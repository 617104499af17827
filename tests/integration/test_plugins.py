"""Users' own protocols and learners, mixed populations and histories."""

import sys

import pytest

from agent_node.protocols.mate import Mate
from orchestrator import resume
from orchestrator.config import resolve
from orchestrator.experiments.checking.dry_run import dry_run
from quidpro.errors import BadInput, RunFailed
from quidpro.plan import GameSpec
from tests.support.plugins import Rota, Tally
from tests.support.runs import metrics_bytes, plan_for

OWN = "tests.support.plugins"


def first_epoch(words):
    record = dry_run(plan_for(f"{words} epochs=1 episodes=1 transport=memory"))
    return {name: values.mean() for (_, name), values in record.items()}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return tmp_path


def test_plugins_get_counting_faults_figures_and_resume_on_any_transport(train):
    words = "agents=3 game.steps=10 seeds=2 network.loss=0.3 deviants.2=silent"
    run = train(words, protocol=Tally, learner=Rota, epochs=4)
    assert run.config["protocol"] == f"{OWN}:Tally"
    assert run.metrics["messages_gossip"].eq(2 * 2 * 10 * 10).all()
    assert run.metrics["next_action"].tolist() == [1, 1, 2, 2, 3, 3, 0, 0]
    gossip = run.traffic.query("kind == 'gossip'")
    assert gossip["dropped"].sum() / gossip["messages"].sum() == pytest.approx(0.3, abs=0.04)
    heard = run.metrics.query("epoch == 4")["heard"].sum() * 3
    assert heard == pytest.approx(gossip.query("receiver != '2'")["delivered"].sum())

    begun = train(f"{words} transport=memory protocol={OWN}:Tally learner={OWN}:Rota", epochs=2)
    assert metrics_bytes(resume(begun, epochs=4, transport="mqtt", quiet=True)) == metrics_bytes(run)


def test_a_file_in_the_working_folder_reaches_the_child_processes(train, folder):
    source = "from agent_node import Protocol\nclass Bonus(Protocol):\n    async def shape(self, window):\n"
    (folder / "bonus.py").write_text(f"{source}        return window.rewards + 1\n")
    metrics = train("protocol=bonus:Bonus game.steps=5").metrics
    assert (metrics["shaped_return_0"] - metrics["return_0"]).tolist() == pytest.approx([5] * 3)


def test_a_built_in_class_stands_for_its_name():
    assert resolve({"protocol": Mate}).run.protocol.name == "mate"


@pytest.mark.parametrize("place", [{"__module__": "__main__"}, {"__qualname__": "main.<locals>.Mine"}])
def test_a_class_that_no_other_process_can_import_is_refused(place):
    with pytest.raises(
        BadInput, match=r"protocol: .* must import .*Mine\. Define it at the top level of a file"
    ):
        resolve({"protocol": type("Mine", (Tally,), place)})


@pytest.mark.parametrize(
    ("file", "source", "name", "cause"),
    [
        ("other.py", "", "absent:X", "absent is neither installed nor a file in"),
        ("typo.py", "def (", "typo:X", r"SyntaxError.*typo\.py, line 1"),
        ("needy.py", "\nimport not_there", "needy:X", r"No module named 'not_there' \(needy\.py, line 2\)"),
        ("quits.py", "raise SystemExit(3)", "quits:X", "SystemExit"),
        ("empty.py", "", "empty:X", r"empty\.py has no X"),
        ("token.py", "class X: pass", "token:X", "hides your token.py, so rename"),
        ("mine.py", "", "./mine.py:X", "write mine:X"),
        ("plain.py", "class X: pass", "plain:X", "not a subclass of quidpro.Protocol"),
    ],
)
def test_a_plugin_that_cannot_be_imported_is_refused_with_the_cause(folder, file, source, name, cause):
    (folder / file).write_text(source)
    with pytest.raises(BadInput, match=cause) as refusal:
        plan_for(f"protocol={name}")
    assert name in str(refusal.value)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (f"protocol={OWN}:Synchronous", r"Synchronous: shape\(\) must be declared with `async def`"),
        (f"learner={OWN}:Passive", r"Passive must define act\(\)"),
        (f"protocol={OWN}:Tally protocol.rat=1", "nearest valid key is protocol.rate"),
        ("protocol=mate population.1.protocol=none", "all agents must use mate"),
        ("protocol=mediate population.1.protocol.consensus=false", "the same for all agents"),
        ("population.2.learner.lr=0.1", "numbered 0 to 1"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_starts(words, message):
    with pytest.raises(BadInput, match=message):
        plan_for(words)


def test_a_wrong_shape_ends_the_run_with_the_plugins_name(train):
    with pytest.raises(
        RunFailed, match=r"plugins:Flat: shape\(\) returned shape \[10\], not \[step, seed, episode\]"
    ):
        train(f"protocol={OWN}:Flat")


def test_an_agent_can_have_a_learner_and_settings_of_its_own():
    words = f"game=ipd game.steps=10 protocol=none learner={OWN}:Rota"
    assert first_epoch(words)["return_1"] == -10
    assert first_epoch(f"{words} population.0.learner.first=1")["return_1"] == -30
    assert -30 < first_epoch(f"{words} learner.first=0 population.0.learner=random")["return_1"] < -10


def test_an_agent_can_have_protocol_settings_of_its_own():
    # Both always improve. Each gets the other's token as a request, and again as a response.
    words = f"game=stag-hunt game.steps=1 learner={OWN}:Rota protocol=mate population.1.protocol.token=3"
    figures = first_epoch(words)
    assert (figures["shaped_return_0"], figures["shaped_return_1"]) == (4 + 3 + 3, 4 + 1 + 1)


def test_a_history_holds_the_latest_observations_with_the_actions_between_them():
    words = f"game=ipd protocol=none learner={OWN}:Witness population.1.learner.first=1 history=4"
    figures = first_epoch(f"{words} game.steps=2")
    defected, cooperated, nothing = [0, 1], [1, 0], [0, 0]
    expected = [*defected, *cooperated, *defected, *cooperated, *nothing, *nothing, *nothing]
    assert [value for name, value in figures.items() if name.startswith("input_0_")] == expected


def test_a_mixed_population_with_histories_resumes_exactly(train):
    words = "game.steps=8 agents=3 history=3 protocol=gifting"
    words += " population.1.learner.hidden=8 population.2.learner=random"
    resumed = resume(train(words, epochs=1), epochs=3, quiet=True)
    assert metrics_bytes(resumed) == metrics_bytes(train(words, transport="memory"))


def test_a_protocol_may_turn_counts_into_fractions():
    figures = first_epoch(f"game=ipd game.steps=1 learner={OWN}:Witness protocol={OWN}:Halves")
    assert figures["input_0_0"] == 0.5


@pytest.mark.parametrize("flaw", [{"gamma": 9.5}, {"steps": 0}, {"defections": (2, 2)}, {"defections": (1,)}])
def test_a_spec_that_cannot_be_played_is_refused_by_its_field(flaw):
    sound = {"steps": 3, "gamma": 1, "observation_sizes": (1, 1), "action_counts": (2, 2)}
    with pytest.raises(ValueError, match=next(iter(flaw))):
        GameSpec(**sound | flaw)
