"""What the compose launcher makes of engines and hosts that the deploy tests do not meet."""

import json
import os

import pytest

from orchestrator.launchers.compose import docker
from orchestrator.launchers.compose.launcher import ComposeLauncher
from orchestrator.launchers.compose.project import Project
from quidpro.errors import BadInput
from tests.support.runs import plan_for

ROOTFUL, ROOTLESS = "[name=seccomp,profile=builtin]", "[name=seccomp,profile=builtin name=rootless]"


@pytest.fixture
def engine(tmp_path, monkeypatch):
    """Puts a `docker` on the path that answers as such an engine does, and keeps its arguments."""

    def engine(system="Debian", security=ROOTFUL):
        (tmp_path / "docker").write_text(
            f"""#!/bin/sh
            echo "$*" >> "$0.calls"
            case "$*" in
            *OperatingSystem*) echo '{system}';;
            *SecurityOptions*) echo '{security}';;
            "image inspect"*) exit 1;;
            esac"""
        )
        (tmp_path / "docker").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))

    return engine


@pytest.mark.parametrize("name", ["Docker Desktop", "Docker Desktop (containerized)"])
def test_docker_desktop_is_known_by_either_name(engine, name):
    engine(name)
    assert ComposeLauncher(plan_for("launcher=compose"), 3).endpoint.known_as == "host.docker.internal"


@pytest.mark.parametrize(("security", "user"), [(ROOTFUL, "1000:1000"), (ROOTLESS, "0:0")])
def test_prometheus_runs_as_the_owner_of_its_folder(engine, monkeypatch, tmp_path, security, user):
    engine(security=security)
    for name in ("getuid", "getgid"):
        monkeypatch.setattr(os, name, lambda: 1000)
    project = Project("test", tmp_path, docker.own_user())
    project.add_monitoring("host:1", tmp_path / "storage")
    project.write()
    assert json.loads((tmp_path / "compose.json").read_text())["services"]["prometheus"]["user"] == user


def test_a_rootless_engine_asks_for_an_address(engine):
    engine(security=ROOTLESS)
    with pytest.raises(BadInput, match=r"rootless.*Set control\.host"):
        ComposeLauncher(plan_for("launcher=compose"), 3)


@pytest.mark.parametrize(("given", "base"), [("", "python:3.14-slim"), ("mine:1", "mine:1")])
async def test_the_image_has_the_python_that_the_pins_come_from(engine, monkeypatch, tmp_path, given, base):
    engine()
    monkeypatch.setenv("QUIDPRO_BASE_IMAGE", given)
    monkeypatch.setenv("QUIDPRO_WHEELS", str(tmp_path))
    monkeypatch.setattr(docker, "_PYTHON", (3, 14))
    await docker.own_image(tmp_path / "log", print)
    assert f"BASE_IMAGE={base} " in (tmp_path / "docker.calls").read_text()
