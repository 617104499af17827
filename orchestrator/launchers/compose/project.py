"""Derives one run's compose project from `deploy/compose.yaml`, with this process as its orchestrator."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from orchestrator.launchers import user_code
from orchestrator.launchers.compose.broker_keys import write_keys
from orchestrator.launchers.compose.docker import BUILD_ROOT

DEPLOY = BUILD_ROOT / "deploy"


class Project:
    def __init__(self, name: str, scratch: Path, user: str) -> None:
        """`scratch` is a private folder that lasts as long as the containers. `user` is `uid:gid`."""
        self._name, self._scratch, self._user = name, scratch, user
        self._model = yaml.safe_load((DEPLOY / "compose.yaml").read_text())
        for service in self._model["services"].values():
            # There is no watchdog, since the launcher ends the containers.
            service.pop("pid", None)
        self._services: dict[str, Any] = {}

    def container(self, worker: str) -> str:
        return f"{self._name}-{worker}"

    def add_workers(self, workers: Iterable[str], image: str, files: dict[str, bytes]) -> None:
        (code := self._scratch / "code").mkdir()
        user_code.unpack(files, code)
        for worker in workers:
            self._services[f"role-{worker}"] = self._model["x-quidpro"] | {
                "image": image,
                "container_name": self.container(worker),
                "user": self._user,
                # Its credentials come by pipe, so they are in no file, and not in `docker inspect`.
                "command": ["quidpro", "join", "-"],
                "stdin_open": True,
                "volumes": [_mount(code, "/work")],
            }

    def add_monitoring(self, target: str, storage: Path) -> None:
        """Prometheus, and Grafana if its profile is on. Each is published on a free port."""
        (targets := self._scratch / "targets.yml").write_text(json.dumps([{"targets": [target]}]))
        storage.mkdir(exist_ok=True)
        self._services["prometheus"] = self._model["services"]["prometheus"] | {
            "user": self._user,
            "ports": ["127.0.0.1:${PROMETHEUS_PORT:-}:9090"],
            "volumes": [
                _mount(DEPLOY / "prometheus", "/etc/prometheus"),
                _mount(targets, "/etc/prometheus/targets.yml"),
                _mount(storage, "/prometheus", read_only=False),
            ],
        }
        self._services["grafana"] = self._model["services"]["grafana"] | {
            "ports": ["127.0.0.1:${GRAFANA_PORT:-}:3000"]
        }

    def add_broker(self, keys: dict[str, str]) -> None:
        write_keys(keys, folder := self._scratch / "keys")
        self._services["mosquitto"] = self._model["services"]["mosquitto"] | {
            "profiles": [],
            "depends_on": {},
            "volumes": [_mount(DEPLOY / "mosquitto", "/mosquitto/config"), _mount(folder, "/keys")],
        }

    def write(self) -> list[str]:
        """Returns the command that acts on the project."""
        (file := self._scratch / "compose.json").write_text(
            json.dumps({"services": self._services}, ensure_ascii=False)
        )
        return ["docker", "compose", "-p", self._name, "-f", str(file), "--project-directory", str(DEPLOY)]


def _mount(source: Path, target: str, read_only: bool = True) -> dict[str, object]:
    # Compose would take a dollar for the start of a variable.
    literal = str(source.absolute()).replace("$", "$$")
    return {"type": "bind", "source": literal, "target": target, "read_only": read_only}
