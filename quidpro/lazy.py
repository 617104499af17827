"""Imports names and modules on first use, so that a command pays only for what it needs."""

import ast
import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


class LazyModule:
    """Stands for a module that is imported under `if TYPE_CHECKING`, so that annotations can be read."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        found = vars(self)[attribute] = getattr(importlib.import_module(self._name), attribute)
        return found


def lazy_names(package: str) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """`__all__`, `__getattr__` and `__dir__` for what a package imports under `if TYPE_CHECKING`.

    The names are read from its source, so that one list serves type checkers and programs alike.
    """
    namespace = vars(sys.modules[package])
    source = ast.parse(Path(namespace["__file__"]).read_bytes())
    (block,) = (node for node in source.body if isinstance(node, ast.If))
    homes = {
        name.name: str(line.module)
        for line in block.body
        if isinstance(line, ast.ImportFrom)
        for name in line.names
    }

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(homes[name]), name)

    return sorted(homes), find, lambda: [*namespace.keys() | homes.keys()]
