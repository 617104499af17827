"""Follows the tutorial in an empty folder, from the first command after the installation."""

import itertools
import re
import shlex
import sys

from orchestrator.cli.app import main
from tests.support.manual import DOCS, code_blocks

TUTORIAL = DOCS / "tutorial.md"
SHORTER = {command: ["epochs=2", "game.steps=9", "agents=2"] for command in ("run", "sweep", "check")}


def test_the_tutorial_works_as_written(fork_server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    monkeypatch.setattr("signal.signal", lambda *_: None)
    text = TUTORIAL.read_text("utf-8")
    files_to_save = iter(re.findall(r"Save this as\s+`(.+?)`", text))

    # Installing is tested with the package.
    for language, code in itertools.dropwhile(lambda block: ".venv" in block[1], code_blocks(TUTORIAL)):
        if language == "sh":
            for line in code.splitlines():
                program, command, *words = shlex.split(line, comments=True)
                assert program == "quidpro"
                assert main([command, *words, *SHORTER.get(command, [])]) == 0, line
        elif "\nclass " in code:
            (tmp_path / next(files_to_save)).write_text(code)
        else:
            exec(code, variables := {})

    assert "The protocol empathy:Empathy passed." in capsys.readouterr().out
    for path in re.findall(r"`(runs/\S+)`", text):
        assert (tmp_path / path).exists()
    for name in re.findall(r"^\| `(\S+)` \|", text, re.M):
        assert (tmp_path / "runs/first" / name).is_file()
    labels = set(variables["metrics"]["label"])
    page = (tmp_path / "runs/tokens/report/report.html").read_text("utf-8")
    assert len(labels) == 5 and all(label in page for label in labels)
