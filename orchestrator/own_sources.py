"""Keeps a sweep from taking the results of the user's earlier code for those of the present one."""

import hashlib
import json
import sys
from pathlib import Path

from orchestrator.folder.files import write_atomically
from orchestrator.launchers.own_code import needed_by, plugins_of
from orchestrator.results import Run, is_run
from quidpro.errors import BadInput
from quidpro.plan import Plan

_RECORD = ".sources.json"


class OwnSources:
    """The files of each plugin's module, and of what it imports from the working folder."""

    def __init__(self) -> None:
        self._files: dict[frozenset[str], dict[str, Path]] = {}

    def check(self, plan: Plan, folder: Path) -> None:
        hashes, record = self._hashes(plan), folder / _RECORD
        if not (record.exists() and _has_results(folder)):
            return
        try:
            recorded = dict(json.loads(record.read_bytes()))
        except (TypeError, ValueError) as error:
            raise BadInput(f"{record} is damaged ({error}); delete it to keep the run") from None
        if edited := [name for name, now in hashes.items() if recorded.get(name, now) != now]:
            raise BadInput(
                f"{', '.join(edited)} has changed since {folder} was trained. Choose a new --out, or delete "
                f"that run's folder to train it again. If the edit changes no result, delete {record}."
            )

    def record(self, plan: Plan, folder: Path) -> None:
        """Call it as a run starts, or is found finished."""
        if (hashes := self._hashes(plan)) and not ((folder / _RECORD).exists() and _has_results(folder)):
            folder.mkdir(parents=True, exist_ok=True)
            write_atomically(folder / _RECORD, json.dumps(hashes, indent=2).encode())

    def _hashes(self, plan: Plan) -> dict[str, str]:
        if (plugins := plugins_of(plan)) not in self._files:
            files = {file.relative_to(Path.cwd()).as_posix(): file for file in needed_by(plan)}
            for module in (name.partition(":")[0] for name in plugins):
                origin = getattr(sys.modules.get(module), "__file__", None)
                if origin and Path(origin) not in files.values():
                    files[f"{module.replace('.', '/')}.py"] = Path(origin)
            self._files[plugins] = {name: file for name, file in files.items() if file.suffix == ".py"}
        return {
            name: hashlib.sha256(file.read_bytes()).hexdigest() for name, file in self._files[plugins].items()
        }


def _has_results(folder: Path) -> bool:
    # A run that failed before its first epoch starts afresh, with the mended code.
    return is_run(folder) and bool(Run(folder).summary.get("epochs"))
