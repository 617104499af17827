"""Reads settings from presets, YAML files, the command line and Python, as dotted keys."""

import itertools
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from quidpro.errors import BadInput
from quidpro.plugins.catalogue import nearest, suggest
from quidpro.settings import RunSettings

Flat = dict[str, Any]
Folder = str | os.PathLike[str]
Source = str | os.PathLike[str] | Mapping[str, Any] | None

PARTS = ("game", "protocol", "learner")
PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.yaml"))}
MAX_FILE_BYTES = 2**20

_MERGE = "<<"
_PART_NAME = re.compile(rf"((?:population\.\d+\.)?(?:{'|'.join(PARTS)}))\.name")


def read_source(source: Source) -> Flat:
    """The settings of a preset, a file or a mapping."""
    return (
        flatten(source or {}) if source is None or isinstance(source, Mapping) else read_file(_find(source))
    )


def parse_assignments(words: Iterable[str]) -> Flat:
    """Reads `key=value` words."""
    flat: Flat = {}
    for word in words:
        key, equals, text = word.partition("=")
        if not (key and equals):
            raise BadInput(f"{word!r} is not of the form key=value")
        _set_once(flat, key.strip(), parse_value(text))
    return flat


def parse_value(text: str) -> Any:
    """A number, boolean, null or list where the text is one in JSON. Unlike YAML 1.1, that reads `1e-3`."""
    text = text.strip()
    try:
        return json.loads(text.lower() if text.lower() in ("true", "false", "null") else text)
    except ValueError:
        return text


def describe(settings: Flat) -> str:
    """Settings as a user would type them."""
    return " ".join(f"{key}={as_typed(value)}" for key, value in settings.items())


def as_typed(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, separators=(",", ":"), default=str).removesuffix(".0")


def spelling(name: Any) -> Any:
    """`SI_MATE` as `si-mate`. A user's `module:name` stays as it is."""
    return name.lower().replace("_", "-") if isinstance(name, str) and ":" not in name else name


def flatten(nested: Mapping[Any, Any]) -> Flat:
    flat: Flat = {}
    for key, value in nested.items():
        inner = flatten(value) if isinstance(value, Mapping) else {"": value}
        for rest, leaf in inner.items():
            _set_once(flat, f"{key}.{rest}" if rest else str(key), leaf)
    return flat


def read_file(path: Path) -> Flat:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise BadInput(f"it is larger than {MAX_FILE_BYTES} bytes")
        root = yaml.compose(content, yaml.BaseLoader)
        if not isinstance(root, yaml.MappingNode):
            raise BadInput("it must hold lines of the form `key: value`")
        repeated = _check_aliases(root)
        root.value = [(key, node) for key, node in root.value if node not in repeated or _is_setting(key)]
        return flatten(_plain(root))
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except yaml.reader.ReaderError as error:
        raise BadInput(f"{path}: it is not plain text in UTF-8 (at position {error.position})") from None
    except yaml.MarkedYAMLError as error:
        raise BadInput(f"{path}: {_explain(error)}") from None
    except (BadInput, RecursionError) as error:
        raise BadInput(f"{path}: {error}") from None


def to_yaml(settings: Mapping[str, Any]) -> bytes:
    """A file that `read_file` reads as these settings."""
    return yaml.dump(settings, Dumper=_Dumper, sort_keys=False, allow_unicode=True).encode()


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.Node:
        # YAML 1.1 would leave `1e3` bare, which is a number here.
        return self.represent_scalar(
            "tag:yaml.org,2002:str", text, None if parse_value(text) == text else "'"
        )


_Dumper.add_representer(str, _Dumper.represent_text)


def _explain(error: yaml.MarkedYAMLError) -> str:
    problem = ", ".join(filter(None, (error.context, error.problem)))
    if "'\\t'" in problem:
        problem = "YAML takes spaces, not tabs"
    mark = error.problem_mark
    return f"line {mark.line + 1}: {problem}\n{mark.get_snippet()}" if mark else problem


def _find(source: str | os.PathLike[str]) -> Path:
    path = Path(os.path.expanduser(source))  # noqa: PTH111
    if path.is_file() or path.suffix:
        return path
    if spelling(str(source)) in PRESETS:
        return PRESETS[spelling(str(source))]
    raise BadInput(
        f"{source} is no file or preset.{suggest(str(source), PRESETS)} The presets are {', '.join(PRESETS)}."
    )


def _check_aliases(root: yaml.Node) -> set[yaml.Node]:
    """Returns the nodes that aliases repeat. Measures their expansion without building it."""
    sizes: dict[yaml.Node, int | None] = {}
    repeated = set()

    def measure(node: yaml.Node) -> int:
        if node in sizes:
            if (known := sizes[node]) is None:
                raise BadInput(f"line {node.start_mark.line + 1}: an anchor holds an alias of itself")
            repeated.add(node)
            return known
        sizes[node] = None
        if isinstance(node, yaml.ScalarNode):
            size = 1 + len(node.value)
        else:
            children = itertools.chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
            size = 1 + sum(map(measure, children))
        if repeated and size > MAX_FILE_BYTES:
            raise BadInput(f"with its aliases written out, it is larger than {MAX_FILE_BYTES} bytes")
        sizes[node] = size
        return size

    measure(root)
    return repeated


def _is_setting(key: yaml.Node) -> bool:
    """Whether a top-level key is meant as one, even if misspelt, and is not there just to hold an anchor."""
    name = str(key.value)
    group = name.split(".")[0]
    # `learner_base` is no misspelling of `learner`.
    alike = [setting for setting in RunSettings.model_fields if abs(len(setting) - len(group)) <= 1]
    return name == _MERGE or (not name.startswith(("x-", "_")) and bool(nearest(group, alike)))


def _plain(node: yaml.Node) -> Any:
    if isinstance(node, yaml.ScalarNode):
        if node.style:
            return node.value
        return None if node.value == "~" else parse_value(node.value)
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item) for item in node.value]
    mapping: dict[str, Any] = {}
    merged: dict[str, Any] = {}
    for key, value in node.value:
        place = f"line {key.start_mark.line + 1}"
        if not isinstance(key, yaml.ScalarNode):
            raise BadInput(f"{place}: a key must be a name")
        if key.value in mapping:
            raise BadInput(f"{place}: {key.value} is given twice")
        if value.value == "" and not value.style:
            raise BadInput(f"{place}: {key.value} has no value; give it one, or remove the line")
        mapping[key.value] = plain = _plain(value)
        if key.value == _MERGE:
            for other in plain if isinstance(plain, list) else [plain]:
                if not isinstance(other, dict):
                    raise BadInput(f"{place}: {_MERGE} takes a group of settings, or a list of groups")
                merged = other | merged
    mapping.pop(_MERGE, None)
    return merged | mapping


def _set_once(flat: Flat, key: str, value: Any) -> None:
    if named := _PART_NAME.fullmatch(key):
        key = named[1]
    if key in flat:
        raise BadInput(f"{key} is given twice")
    flat[key] = value
