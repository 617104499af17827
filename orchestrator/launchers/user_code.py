"""The user's own games, protocols and learners, packed for workers that do not share the working folder."""

import ast
import functools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from orchestrator.config.resolve import resolve
from orchestrator.config.sources import flatten
from quidpro.errors import BadInput
from quidpro.plan import Plan
from quidpro.plugins.loading import PACKAGES

MAX_BYTES = 50 * 10**6


def plugins_of(plan: Plan) -> frozenset[str]:
    """The `module:name` of each game, protocol, learner, network and rule that is not built in."""
    names = {plan.run.game.name, *(plan.transfers.rules if plan.transfers else ())}
    for member in map(plan.run.member, range(plan.run.agents)):
        names |= {member.protocol.name, member.learner.name, str(member.learner.options.get("network"))}
    return frozenset(name for name in names if ":" in name)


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


def with_imports(modules: Iterable[str], folders: Sequence[Path]) -> dict[str, Path]:
    """The files that these modules are in the folders, and those of all that they import, however late.

    Each is named by its path from its folder.
    """
    files: dict[str, Path] = {}
    waiting, seen = list(modules), set()
    while waiting:
        module = waiting.pop()
        if module in seen or module.partition(".")[0] in PACKAGES or not all(module.split(".")):
            continue
        seen.add(module)
        waiting.append(module.rpartition(".")[0])
        for folder in folders:
            place = folder.joinpath(*module.split("."))
            # A package goes whole: it may compute the names that it imports, or read files of its own.
            found = files_of(place) if (place / "__init__.py").is_file() else [Path(f"{place}.py")]
            for file in filter(Path.is_file, found):
                if (name := file.relative_to(folder)).as_posix() not in files:
                    files[name.as_posix()] = file
                    if file.suffix == ".py":
                        waiting.extend(_imports_of(file.read_bytes(), name.parent.parts))
    return dict(sorted(files.items()))


@functools.lru_cache(4096)
def _imports_of(source: bytes, package: tuple[str, ...]) -> tuple[str, ...]:
    """Cached, since every run of a batch would parse the user's whole package again."""
    return tuple(_parse_imports(source, package))


def _parse_imports(source: bytes, package: Sequence[str]) -> Iterator[str]:
    try:
        tree = ast.parse(source)
    except SyntaxError, ValueError:
        # Then it imports nothing.
        return
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                yield from (name.name for name in names)
            case ast.ImportFrom(module, names, level):
                base = [*(package[: len(package) + 1 - level] if level else ()), *filter(None, [module])]
                yield from (".".join([*base, name.name]) for name in names)
            case ast.Call(ast.Name(called) | ast.Attribute(attr=called), [ast.Constant(str(name)), *_]):
                if called in ("import_module", "__import__"):
                    yield name


def _imported_from(folder: Path) -> Iterator[str]:
    for name, module in sys.modules.copy().items():
        place, origin = folder.joinpath(*name.split(".")), getattr(module, "__dict__", {}).get("__file__")
        if origin and Path(origin) in (place / "__init__.py", Path(f"{place}.py")):
            yield name


if __name__ == "__main__":
    resolve(flatten(json.load(sys.stdin)))
    needed = with_imports(_imported_from(Path.cwd()), [Path.cwd()])
    Path(sys.argv[1]).write_text(json.dumps(list(map(str, needed.values()))))
