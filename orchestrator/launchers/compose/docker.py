"""What the compose launcher asks of the Docker engine: whether it is there, and an image of this code."""

import asyncio
import hashlib
import ipaddress
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from orchestrator.launchers.user_code import files_of
from quidpro.errors import BadInput, RunFailed
from quidpro.plugins.loading import PACKAGES

_SOURCE = Path(__file__).parents[3]
# Holds `deploy` and `pyproject.toml`: a wheel carries copies of them, and a checkout has them at its root.
BUILD_ROOT = _COPIES if (_COPIES := _SOURCE / "orchestrator" / "kit").is_dir() else _SOURCE
_ANSWER_S = 60
_PYTHON = sys.version_info[:2]


def check_engine() -> None:
    if not shutil.which("docker"):
        raise BadInput(
            "launcher=compose needs Docker, which is not installed. Install it, or use launcher=local."
        )
    if ask("compose", "version") is None:
        raise BadInput(
            "launcher=compose needs Docker's Compose plugin. Install it, so that `docker compose` works."
        )
    if ask("version") is None:
        raise BadInput(
            "launcher=compose cannot reach the Docker engine. Start it, and see that `docker version` "
            "works for this user; or use launcher=local."
        )


def is_desktop() -> bool:
    # Later releases add "(containerized)".
    return (ask("info", "--format", "{{.OperatingSystem}}") or "").startswith("Docker Desktop")


def is_rootless() -> bool:
    return "name=rootless" in (ask("info", "--format", "{{.SecurityOptions}}") or "")


def own_user() -> str:
    """This user's `uid:gid` within a container. A rootless engine maps its owner to root."""
    return "0:0" if is_rootless() else f"{os.getuid()}:{os.getgid()}"


def gateway() -> str:
    """The address at which containers reach the engine's host."""
    networks = ask("network", "inspect", "bridge", "--format", "{{json .IPAM.Config}}")
    for network in json.loads(networks or "[]"):
        return str(network.get("Gateway") or ipaddress.ip_network(network["Subnet"])[1])
    raise BadInput("Docker has no default bridge. Set control.host to an address that containers can reach.")


def has_image(name: str) -> bool:
    return ask("image", "inspect", "--", name) is not None


def ask(*words: str) -> str | None:
    """What a command prints, or None if it fails."""
    try:
        answer = subprocess.run(
            ["docker", *words], capture_output=True, text=True, check=True, timeout=_ANSWER_S
        )
    except subprocess.SubprocessError:
        return None
    return answer.stdout.strip()


def pins() -> str:
    """The releases that decide the rounding, as they are installed here."""
    return " ".join(f"{name}=={version(name).partition('+')[0]}" for name in ("torch", "numpy", "numba"))


def base_image() -> str:
    """By default one with this Python's release, since the pinned libraries may exist for no other."""
    return os.environ.get("QUIDPRO_BASE_IMAGE") or "python:{}.{}-slim".format(*_PYTHON)


async def own_image(log: Path, notify: Callable[[str], None]) -> str:
    """The name of an image with this very code and its numerical libraries, built unless it exists."""
    sources = {"pyproject.toml": BUILD_ROOT / "pyproject.toml"}
    for root, name in [(BUILD_ROOT, "deploy"), *((_SOURCE, package) for package in PACKAGES)]:
        sources |= {str(file.relative_to(root)): file for file in files_of(root / name)}
    sources = {name: file for name, file in sources.items() if not name.startswith("orchestrator/kit/")}
    arguments = [f"--build-arg=PINS={pins()}", f"--build-arg=BASE_IMAGE={base_image()}"]
    recipe = repr((arguments, [(name, file.read_bytes()) for name, file in sources.items()]))
    image = f"quidpro:{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    if not await asyncio.to_thread(has_image, image):
        notify(f"Building the image {image}. The first time takes minutes; see {log}")
        wheels = Path(os.environ.get("QUIDPRO_WHEELS") or BUILD_ROOT / "wheels")
        sources |= {f"wheels/{wheel.name}": wheel for wheel in wheels.glob("*.whl")}
        await _build(sources, [f"--tag={image}", *arguments], log)
    return image


async def _build(sources: dict[str, Path], arguments: list[str], log: Path) -> None:
    with tempfile.TemporaryDirectory() as context, log.open("ab") as output:
        for name, file in sources.items():
            Path(context, name).parent.mkdir(parents=True, exist_ok=True)
            # With its mode, which Docker's cache compares with that of a build in the clone.
            shutil.copy(file, Path(context, name))
        command = ["docker", "build", "--force-rm", f"--file={context}/deploy/Dockerfile", *arguments]
        build = await asyncio.create_subprocess_exec(
            *command, context, stdout=output, stderr=output, start_new_session=True
        )
        try:
            if await build.wait():
                raise failure("Docker could not build the image", log)
        finally:
            if build.returncode is None:
                build.terminate()
                await build.wait()


def failure(what: str, log: Path) -> RunFailed:
    last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
    return RunFailed(f"{what}: {last_line} (all of its output is in {log})")
