"""Config files as people save and type them."""

import itertools

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from orchestrator.cli.parameters import split_source
from orchestrator.config import gather, resolve
from orchestrator.config.sources import MAX_FILE_BYTES, read_file, to_yaml
from orchestrator.runtime.event_loop import run_blocking
from orchestrator.runtime.runner import Runner
from quidpro.errors import BadInput
from tests.support.failures import TINY, play, results_of
from tests.support.runs import plan_for

CLEAN = "# Übung\nprotocol: si-mate\nepochs: 2000\nlearn: false\nlearner:\n  lr: 0.005\n  hidden: 16\n"
SAME = "protocol=si-mate epochs=2000 learn=false learner.lr=0.005 learner.hidden=16"


def laughs(pair):
    """Sixty lines, each of which doubles the one before."""
    lines = (f"a{n + 1}: &a{n + 1} {pair.format(f'*a{n}', f'*a{n}')}" for n in range(60))
    return "\n".join(["a0: &a0 {k: 1}", *lines]).encode()


def plan_from(content, folder):
    (path := folder / "mes réglages = 1.yaml").write_bytes(content)
    return resolve(gather(path, {}))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "  \n\n").rstrip().encode(),
        b"learner_base: &d {lr: 0.005, hidden: 8}\nx-seed: &n 2000\n"
        b"<<: {epochs: *n, learn: false}\nlearner: {<<: [{hidden: 16}, *d]}",
        b"defs:\n  quick:\n    learner: &d {lr: 0.005, hidden: 16}\nepochs: 2000\nlearn: false\nlearner: *d",
        f"---\n{CLEAN}...\n".encode(),
        *(
            CLEAN.replace(old, new).encode()
            for old, new in [
                ("0.005", "5e-3"),
                ("0.005", ".005"),
                ("0.005", '"0.005"'),
                ("2000", "2e3"),
                ("2000", "2_000"),
                ("si-mate", "SI-MATE"),
                ("si-mate", "si_mate  # the default"),
                ("false", "No"),
                ("learner:\n  lr: 0.005\n  ", "learner.lr: 0.005\nlearner."),
            ]
        ),
    ],
    ids=itertools.count(),
)
def test_a_file_gives_the_same_run_however_it_is_saved(content, tmp_path):
    assert plan_from(content, tmp_path).run == plan_for(SAME).run


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"epochs: 2\nseeds: 3\nepochs: 4", "line 3: epochs is given twice"),
        (b"learner:\n  lr: 1\n  lr: 2", "line 3: lr is given twice"),
        (b"learner: {lr: 1}\nlearner.lr: 2", "learner.lr is given twice"),
        (b"protocol: mate\nprotocol.name: none", "protocol is given twice"),
        (b"seeds: 2\nprotocol:\n", "line 2: protocol has no value"),
        (b"learner:\n\tlr: 1", "line 2: YAML takes spaces, not tabs"),
        (b"seeds: 2\n---\nseeds: 3", "line 2: expected a single document"),
        (b"learner.lr: 0,005", "learner.lr=0,005: input should be a valid number"),
        (b"epochs=5", "lines of the form `key: value`"),
        (b"", "lines of the form `key: value`"),
        (CLEAN.encode("cp1252"), "not plain text in UTF-8"),
        (b"learner: &a {lr: *a}", "line 1: an anchor holds an alias of itself"),
        (b"learner: {<<: 3}", "line 1: << takes a group of settings"),
        (b"leaner: &a {lr: 1}\npopulation.0.learner: *a", "leaner.lr is not a setting"),
        (b"unused: &a {lr: 1}", "unused.lr is not a setting"),
        (b"epochs: &n 5\nstray: {lr: *n}", "stray.lr is not a setting"),
        (laughs("[{}, {}]"), "with its aliases written out, it is larger than"),
        (laughs("{{<<: [{}, {}]}}"), "with its aliases written out, it is larger than"),
        (b"a: &a " + b"x" * 2000 + b"\nb: [" + b"*a," * 1000 + b"]", "with its aliases written out"),
        (b'seeds: 2\ngame: "\\U99999999"', "line 2: a number is out of range"),
        (b"seeds:\n" + b"- " * 600 + b"1", "nested too deeply"),
        (b"#" * (MAX_FILE_BYTES + 1), "larger than"),
    ],
    ids=itertools.count(),
)
def test_an_ambiguous_file_is_refused_with_its_cause(content, reason, tmp_path):
    with pytest.raises(BadInput, match=reason):
        plan_from(content, tmp_path)


@given(
    st.text() | st.floats(allow_nan=False, allow_infinity=False) | st.integers() | st.booleans() | st.none()
)
@example("1e3")
@example("TRUE")
@example("")
def test_config_yaml_reads_back_as_it_was_written(tmp_path_factory, value):
    (path := tmp_path_factory.getbasetemp() / "written.yaml").write_bytes(to_yaml({"game": {"mine": value}}))
    assert read_file(path) == {"game.mine": value}


def test_a_runs_config_repeats_it_in_a_folder_with_spaces_and_accents(fork_server, tmp_path):
    first = play(f"{TINY} epochs=2 transport=memory learner.lr=1e-5", tmp_path / "première série [1]")
    again = run_blocking(Runner(resolve(gather(first / "config.yaml", {})), tmp_path / "数 2").run())
    assert results_of(again) == results_of(first)


def test_a_run_stores_what_was_typed_and_nothing_else(train):
    run = train("game.steps=3 agents=2 epochs=1 transport=memory learner.lr=1e-3")
    typed = read_file(run.path / "typed.yaml")
    assert typed["learner.lr"] == 0.001 and typed.keys().isdisjoint({"game.size", "learner.entropy", "seed"})
    assert resolve(typed).run == resolve(run.config).run
    # Unlike config.yaml, it keeps a typed value that equals the old default.
    tuned = resolve(gather(run.path / "typed.yaml", {"profile": "tuned"})).run.learner
    assert (tuned.lr, tuned.entropy) == (0.001, 0.05)


def test_merge_keys_give_each_agent_its_own_learning_rate(tmp_path):
    content = b"""
agents: 3
learner: &shared {name: actor-critic, lr: 1e-3, hidden: 8}
population:
  0:
    learner: &quick
      <<: *shared
      lr: 5e-3
      layers: 1
  1:
    learner:
      lr: 2e-4
      <<: *quick
"""
    learners = [plan_from(content, tmp_path).run.member(agent).learner for agent in range(3)]
    assert [(one.lr, one.hidden, one.layers) for one in learners] == [
        (5e-3, 8, 1),
        (2e-4, 8, 1),
        (1e-3, 8, 2),
    ]


def test_a_tilde_is_the_home_folder_in_a_files_path_and_in_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "links").write_text("0 2")
    (tmp_path / "a=1").write_text(
        "agents: 3\nnetwork.topology: ~/links\nlauncher: manual\ncontrol.credentials: ~/new\n"
        "mqtt: {url: 'mqtts://localhost', ca_file: ~/ca, cert_file: ~/cert, key_file: ~/key}"
    )
    run = resolve(gather(split_source(["~/a=1"])[0], {})).run
    paths = [run.control.credentials, run.mqtt.ca_file, run.mqtt.cert_file, run.mqtt.key_file]
    assert paths == [str(tmp_path / name) for name in ("new", "ca", "cert", "key")]
    assert run.network.topology == "0-2"
