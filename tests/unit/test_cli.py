"""The command line itself: help, wrong usage and shell completion."""

import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from orchestrator.cli.app import COMMANDS, main


@pytest.mark.parametrize("words", [[], ["-h"], ["--help"]])
def test_help_lists_every_command(words, capsys):
    assert main(words) == 0
    assert set(COMMANDS) <= set(capsys.readouterr().out.split())


def test_the_version_is_that_of_the_package(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"quidpro {version('quidpro')}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    assert main([command, "--help"]) == 0
    assert f"Usage: quidpro {command} " in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("[/bold]", "No such command '[/bold]'"),
        ("sweep demo", "Missing option '--out'"),
        ("sweep --out x --cores [red]two", "--cores"),
        ("list [red]mate[/]", "'[red]mate[/]'"),
        ("reproduce mate", "choose si-mate or dcl"),
        ("run demo agents=2 -m epochs=1 --out x seeds=1,2", "sweep demo agents=2 epochs=1 seeds=1,2 --out x"),
    ],
)
def test_a_wrong_command_line_is_explained_in_the_users_own_words(words, complaint, capsys):
    assert main(words.split()) == 2
    assert complaint in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("rep", {"report", "reproduce"}),
        ("run dem", {"demo"}),
        ("run demo dem", set()),
        ("run demo --o", {"--out"}),
        ("sweep demo seeds = 2 network.to", {"network.topology"}),
        ("eval runs/x protocol.alp", {"protocol.alpha"}),
        ("run protocol = ga", set()),
        ("reproduce s", {"si-mate"}),
    ],
)
def test_bash_completes(line, expected, monkeypatch, capsys):
    monkeypatch.setenv("_QUIDPRO_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"quidpro {line}")
    monkeypatch.setenv("COMP_CWORD", str(len(line.split())))
    assert main([]) == 0
    assert set(capsys.readouterr().out.split()) == expected


def test_a_closed_pipe_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run([sys.executable, "-m", "quidpro", "list"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (1, b"")
