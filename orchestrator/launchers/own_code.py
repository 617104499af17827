"""The user's own games, protocols and learners, packed for workers that do not share the working folder."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from orchestrator.config.resolve import resolve
from orchestrator.config.sources import flatten
from quidpro.errors import BadInput
from quidpro.plan import Plan

MAX_BYTES = 50 * 10**6
PACKAGES = ("quidpro", "env_server", "agent_node", "orchestrator")


def plugins_of(plan: Plan) -> frozenset[str]:
    """The `module:name` of each game, protocol and learner that is not built in."""
    run = plan.run
    members = map(run.member, range(run.agents))
    choices = (run.game, *(choice for one in members for choice in (one.protocol, one.learner)))
    return frozenset(choice.name for choice in choices if ":" in choice.name)


def needed_by(plan: Plan) -> list[Path]:
    """The files of the working folder that a plan's plugins import.

    A fresh process finds them, since this one may have imported anything, secrets included.
    """
    if not plugins_of(plan):
        return []
    with tempfile.NamedTemporaryFile() as answer:
        probe = subprocess.run(
            [sys.executable, "-P", "-m", __name__, answer.name],
            input=plan.run.model_dump_json().encode(),
            capture_output=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        if probe.returncode:
            cause = probe.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise BadInput(f"a new process cannot load {', '.join(sorted(plugins_of(plan)))}: {cause}")
        return list(map(Path, json.load(answer)))


def pack(plan: Plan) -> dict[str, bytes]:
    here, files, size = Path.cwd(), {}, 0
    for file in needed_by(plan):
        if (size := size + file.stat().st_size) > MAX_BYTES:
            raise BadInput(
                f"your own code in {here} passes {MAX_BYTES // 10**6} MB at {file.relative_to(here)}. "
                "Move the data out of the package, or install the package where the workers run."
            )
        files[file.relative_to(here).as_posix()] = file.read_bytes()
    return files


def unpack(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def files_of(folder: Path) -> list[Path]:
    """All that is below a folder, but for caches and hidden files."""
    return sorted(
        file
        for file in folder.rglob("*")
        if file.is_file()
        and not any(part.startswith((".", "__pycache__")) for part in file.relative_to(folder).parts)
    )


def _imported_from(folder: Path) -> Iterator[Path]:
    for name, module in sorted(sys.modules.copy().items()):
        if name.partition(".")[0] in PACKAGES or not (
            origin := getattr(module, "__dict__", {}).get("__file__")
        ):
            continue
        place = folder.joinpath(*name.split("."))
        if Path(origin) == place / "__init__.py":
            # A package goes whole: it may import late, or read files of its own.
            yield from files_of(place)
        elif Path(origin) == Path(f"{place}.py"):
            yield Path(origin)


if __name__ == "__main__":
    resolve(flatten(json.load(sys.stdin)))
    Path(sys.argv[1]).write_text(json.dumps(sorted(set(map(str, _imported_from(Path.cwd()))))))
