"""Notices edits to the user's plugins, so that old results are not taken for those of the new code."""

import hashlib
import json
import sys
import sysconfig
from pathlib import Path

from orchestrator.launchers.user_code import needed_by, plugins_of, with_imports
from orchestrator.storage.files import parsing, write_atomically
from orchestrator.storage.summary import read_summary
from quidpro.errors import BadInput
from quidpro.plan import Plan

_RECORD = ".sources.json"


class CodeChanges:
    """The files of each plugin's module, and of what it imports from beside it or the working folder."""

    def __init__(self, *, probe: bool = False) -> None:
        """`probe` spends a new process on finding the modules whose names a plugin computes."""
        self._probe = probe
        self._files: dict[frozenset[str], dict[str, Path]] = {}

    def edited(self, plan: Plan, folder: Path) -> list[str]:
        recorded = _recorded(folder)
        return [name for name, now in self._hashes(plan).items() if recorded.get(name, now) != now]

    def check(self, plan: Plan, folder: Path) -> None:
        # A run that failed before its first epoch starts afresh, with the fixed code.
        if read_summary(folder).get("epochs") and (edited := self.edited(plan, folder)):
            raise BadInput(
                f"{', '.join(edited)} has changed since {folder} was trained. Choose a new --out, or delete "
                "that run's folder to train it again. "
                f"If the edit changes no result, delete {folder / _RECORD}."
            )

    def record(self, plan: Plan, folder: Path) -> None:
        """Call it as a run starts or goes on, or is found finished."""
        recorded = _recorded(folder)
        if (hashes := recorded | self._hashes(plan)) != recorded:
            folder.mkdir(parents=True, exist_ok=True)
            write_atomically(folder / _RECORD, json.dumps(hashes, indent=2).encode())

    def _hashes(self, plan: Plan) -> dict[str, str]:
        if (plugins := plugins_of(plan)) not in self._files:
            found = needed_by(plan) if self._probe else []
            files = {file.relative_to(Path.cwd()).as_posix(): file for file in found}
            for plugin in sorted(plugins):
                files |= _source_files(plugin.partition(":")[0])
            self._files[plugins] = {name: file for name, file in files.items() if file.suffix == ".py"}
        return {
            name: hashlib.sha256(file.read_bytes()).hexdigest() for name, file in self._files[plugins].items()
        }


def _source_files(module: str) -> dict[str, Path]:
    origin = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    if not origin.is_file():
        return {}
    root = origin.parents[module.count(".") + (origin.name == "__init__.py")]
    if any(root == Path(sysconfig.get_path(name)) for name in ("purelib", "platlib")):
        # What an installed plugin imports is other people's libraries.
        return {f"{module.replace('.', '/')}.py": origin}
    return with_imports([module], [root, Path.cwd()])


def _recorded(folder: Path) -> dict[str, str]:
    with parsing(record := folder / _RECORD, "delete it to keep the run"):
        return dict(json.loads(record.read_bytes())) if record.exists() else {}
