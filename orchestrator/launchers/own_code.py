"""The user's own games, protocols and learners, packed for workers that do not share the working folder."""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from quidpro.errors import BadInput

MAX_BYTES = 50 * 10**6
PACKAGES = ("quidpro", "env_server", "agent_node", "orchestrator")


def pack() -> dict[str, bytes]:
    """The modules that have been imported from the working folder, as checking the settings does."""
    here, files, size = Path.cwd(), {}, 0
    for file in dict.fromkeys(_imported_from(here)):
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
