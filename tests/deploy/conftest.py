import contextlib
import secrets
import shutil
import subprocess

import pytest

from tests.deploy.commands import Command


@pytest.fixture(scope="module")
def namespaces():
    """Makes network namespaces that have nothing but loopback."""
    with contextlib.ExitStack() as made:

        def make():
            name = f"quidpro-{secrets.token_hex(3)}"
            if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", name]).returncode:
                pytest.skip("cannot make a network namespace; that takes root and iproute2")
            made.callback(subprocess.run, ["ip", "netns", "delete", name], check=True)
            subprocess.run(["ip", "-n", name, "link", "set", "lo", "up"], check=True)
            return name

        yield make


@pytest.fixture
def start(tmp_path):
    """Starts commands, and ends those that outlive the test."""
    commands = []

    def start(*words, **options):
        commands.append(
            Command(words, tmp_path / f"output-{len(commands)}.txt", **{"cwd": tmp_path} | options)
        )
        return commands[-1]

    yield start
    for command in commands:
        command.end()
