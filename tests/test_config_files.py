"""Config files as people save and type them."""

import itertools

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from orchestrator.commands import read_settings
from orchestrator.conducting.session import conduct, wait_for
from orchestrator.config import resolve
from orchestrator.config.sources import MAX_FILE_BYTES, read_file, to_yaml
from quidpro.errors import BadInput
from tests.mishaps import TINY, play, results_of
from tests.support import plan_for

CLEAN = "# Übung\nprotocol: si-mate\nepochs: 2000\nlearn: false\nlearner:\n  lr: 0.005\n  hidden: 16\n"
SAME = "protocol=si-mate epochs=2000 learn=false learner.lr=0.005 learner.hidden=16"


def plan_from(content, folder):
    (path := folder / "mes réglages = 1.yaml").write_bytes(content)
    return resolve(read_settings([str(path)]))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "  \n\n").rstrip().encode(),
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
    assert plan_from(content, tmp_path) == plan_for(SAME)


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
        (b"a: &a [1]\nb: [*a, *a]", "only single values can be repeated"),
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


def test_a_runs_config_repeats_it_in_a_folder_with_spaces_and_accents(nursery, tmp_path):
    first = play(f"{TINY} epochs=2 transport=memory learner.lr=1e-5", tmp_path / "première série [1]")
    again = wait_for(conduct(resolve(read_settings([str(first / "config.yaml")])), tmp_path / "数 2"))
    assert results_of(again) == results_of(first)
