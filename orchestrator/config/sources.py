"""Reads settings from presets, YAML files, the command line and Python, as dotted keys."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from quidpro.catalogue import nearest
from quidpro.errors import BadInput

Flat = dict[str, Any]
Folder = str | os.PathLike[str]
Source = str | os.PathLike[str] | Mapping[str, Any] | None

PARTS = ("game", "protocol", "learner")
PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.yaml"))}
MAX_FILE_BYTES = 2**20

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
        return flatten(_plain(root, set()))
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
    path = Path(source)
    if path.is_file() or path.suffix:
        return path
    if spelling(str(source)) in PRESETS:
        return PRESETS[spelling(str(source))]
    raise BadInput(
        f"{source} is no file or preset. Did you mean the preset {nearest(str(source), PRESETS)!r}?"
    )


def _plain(node: yaml.Node, seen: set[int]) -> Any:
    line = node.start_mark.line + 1
    if isinstance(node, yaml.ScalarNode):
        if node.style:
            return node.value
        return None if node.value == "~" else parse_value(node.value)
    if id(node) in seen:
        raise BadInput(f"line {line}: only single values can be repeated by an alias")
    seen.add(id(node))
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, seen) for item in node.value]
    mapping: dict[str, Any] = {}
    for key, value in node.value:
        place = f"line {key.start_mark.line + 1}"
        if not isinstance(key, yaml.ScalarNode):
            raise BadInput(f"{place}: a key must be a name")
        if key.value in mapping:
            raise BadInput(f"{place}: {key.value} is given twice")
        if value.value == "" and not value.style:
            raise BadInput(f"{place}: {key.value} has no value; give it one, or remove the line")
        mapping[key.value] = _plain(value, seen)
    return mapping


def _set_once(flat: Flat, key: str, value: Any) -> None:
    if named := _PART_NAME.fullmatch(key):
        key = named[1]
    if key in flat:
        raise BadInput(f"{key} is given twice")
    flat[key] = value
