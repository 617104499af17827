"""Imports a user's `module:name`, and says why where that fails."""

import functools
import importlib
import inspect
import pkgutil
import re
import sys
import sysconfig
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from quidpro.errors import BadInput
from quidpro.plugins.generators import GlobalGenerators, preserved
from quidpro.settings import Settings

PACKAGES = ("quidpro", "env_server", "agent_node", "orchestrator")


def is_gymnasium_id(name: str) -> bool:
    """Whether a name is a `module:id` such as `rware:rware-tiny-2ag-v2`, which no attribute could be."""
    return bool(re.fullmatch(r"[\w.]+:[\w./]+[-/][\w./-]+", name))


def import_plugin(key: str, name: str) -> Any:
    module_name, _, attribute = name.partition(":")
    refusal = f"{key}: cannot import {name}"
    if module_name.endswith(".py") or not re.fullmatch(r"[\w.]+:[\w.]+", name):
        stem = re.sub(r"\W", "_", Path(module_name).stem)
        raise BadInput(
            f"{refusal}: write {stem or 'module'}:{attribute or 'Name'}, "
            f"for a file {stem or 'module'}.py in the working folder"
        )
    module = import_module_of(key, name)
    try:
        return pkgutil.resolve_name(name)
    except AttributeError, ValueError:
        origin, own_file = getattr(module, "__file__", None), Path(f"{module_name}.py")
        hidden = own_file.is_file() and not (origin and own_file.samefile(origin))
        advice = f". That module hides your {own_file}, so rename the file" if hidden else ""
        raise BadInput(f"{refusal}: {origin or module_name} has no {attribute}{advice}") from None


def import_module_of(key: str, name: str) -> ModuleType:
    module_name, refusal = name.partition(":")[0], f"{key}: cannot import {name}"
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        # The file may be newer than Python's listing of its folder, as in a notebook.
        importlib.invalidate_caches()
        # What it draws while it is imported, such as a map, must be the same in every process.
        with preserved(), GlobalGenerators(0):
            return importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and error.name == module_name.partition(".")[0]:
            raise BadInput(
                f"{refusal}: {error.name} is neither installed nor a file in {Path.cwd()}"
            ) from None
        raise BadInput(f"{refusal}: {describe(error)}") from error


def describe(error: BaseException) -> str:
    """An exception, with the last line that it passed outside the installed libraries and quidpro."""
    ours = [Path(__file__).parents[2] / name for name in PACKAGES]
    libraries = [*ours, *map(Path, map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))]
    places = [
        f" ({Path(frame.filename).name}, line {frame.lineno})"
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith("<") and not any(map(Path(frame.filename).is_relative_to, libraries))
    ]
    return f"{type(error).__name__}: {error}{places[-1] if places else ''}"


def plugin_name(key: str, value: Any) -> str:
    """The `module:name` by which other processes can import a class or function."""
    module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    if module in (None, "__main__") or name is None or "<" in name:
        raise BadInput(
            f"{key}: every role is a process of its own, and must import {name or repr(value)}. "
            "Define it at the top level of a file other than the running script or notebook, "
            "and import it from there."
        )
    return f"{module}:{name}"


@functools.cache
def guarded[T](label: str, plugin: Any, base: type[T], guard: Any) -> type[T]:
    """A user's subclass of `base`, behind a guard that checks what its hooks return."""
    if not (isinstance(plugin, type) and issubclass(plugin, base)):
        raise BadInput(f"{label} is not a subclass of quidpro.{base.__name__}")
    if inspect.isabstract(plugin):
        missing = sorted(vars(plugin)["__abstractmethods__"])
        raise BadInput(f"{label} must define {', '.join(f'{name}()' for name in missing)}")
    settings = getattr(plugin, "Settings", None)
    if not (isinstance(settings, type) and issubclass(settings, Settings)):
        raise BadInput(f"{label}: its Settings must be a subclass of {base.__name__}.Settings")
    if "name" in settings.model_fields:
        raise BadInput(f"{label}: a setting cannot be called `name`, which is the key that chooses it")
    for name, default in vars(base).items():
        if default == () and isinstance(value := getattr(plugin, name), str):
            raise BadInput(f"{label}: {name} must be a tuple, as in ({value!r},)")
    for name, hook in inspect.getmembers(base, inspect.isfunction):
        waits = inspect.iscoroutinefunction(hook)
        if inspect.iscoroutinefunction(getattr(plugin, name)) != waits:
            raise BadInput(f"{label}: {name}() must be declared with `{'async def' if waits else 'def'}`")
    return type(plugin.__name__, (guard, plugin), {"label": label, "__doc__": plugin.__doc__})
