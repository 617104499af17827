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
Source = Folder | Mapping[str, Any] | None

PARTS = ("game", "protocol", "learner")
PART_KEY = re.compile(rf"(?:population\.\d+\.)?({'|'.join(PARTS)})")
PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.yaml"))}
MAX_FILE_BYTES = 2**20

_MERGE = "<<"
# No setting comes near it, and much deeper values would exhaust the stack.
_MAX_DEPTH = 50


def read_source(source: Source) -> Flat:
    """The settings of a preset, a file or a mapping."""
    if source is None or isinstance(source, Mapping):
        return flatten(source or {})
    if (path := Path(os.path.expanduser(source))).is_file() or path.suffix:
        return read_file(path)
    if preset := PRESETS.get(spelling(str(source))):
        return read_file(preset)
    raise BadInput(
        f"{source} is no file or preset.{suggest(str(source), PRESETS)} The presets are {', '.join(PRESETS)}."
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
    if text.startswith(("[", "{")) and _depth(text) > _MAX_DEPTH:
        return text
    try:
        return json.loads(text.lower() if text.lower() in ("true", "false", "null") else text)
    except ValueError:
        return text


def as_words(settings: Flat) -> str:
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


def flat_settings(run: RunSettings) -> Flat:
    return flatten(run.model_dump(mode="json"))


def read_small_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise BadInput(f"{path} is larger than {MAX_FILE_BYTES} bytes")
    return content


def read_file(path: Path) -> Flat:
    content = read_small_file(path)
    try:
        root = _compose(content)
        if not isinstance(root, yaml.MappingNode):
            raise BadInput("it must hold lines of the form `key: value`")
        holders = _anchor_holders(root)
        root.value = [(key, node) for key, node in root.value if node not in holders or _is_setting(key)]
        return flatten(_to_python(root))
    except yaml.reader.ReaderError as error:
        raise BadInput(f"{path}: it is not plain text in UTF-8 (at position {error.position})") from None
    except yaml.MarkedYAMLError as error:
        raise BadInput(f"{path}: {_explain(error)}") from None
    except RecursionError:
        raise BadInput(f"{path}: its lists or groups are nested too deeply") from None
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def to_yaml(settings: Mapping[str, Any]) -> bytes:
    """A file that `read_file` reads as these settings."""
    return yaml.dump(settings, Dumper=_Dumper, sort_keys=False, allow_unicode=True).encode()


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.Node:
        # YAML 1.1 would leave `1e3` bare, which is a number here.
        quote = None if parse_value(text) == text else "'"
        return self.represent_scalar(self.DEFAULT_SCALAR_TAG, text, quote)


_Dumper.add_representer(str, _Dumper.represent_text)


def _depth(text: str) -> int:
    return max(itertools.accumulate((mark in "[{") - (mark in "]}") for mark in text))


def _compose(content: bytes) -> yaml.Node | None:
    loader = yaml.BaseLoader(content)
    try:
        return loader.get_single_node()
    except ValueError, OverflowError:
        # PyYAML does not check the number in an escape such as "\U99999999", or in a directive.
        raise BadInput(f"line {loader.line + 1}: a number is out of range") from None


def _explain(error: yaml.MarkedYAMLError) -> str:
    problem = ", ".join(filter(None, (error.context, error.problem)))
    if "'\\t'" in problem:
        problem = "YAML takes spaces, not tabs"
    mark = error.problem_mark
    return f"line {mark.line + 1}: {problem}\n{mark.get_snippet()}" if mark else problem


def _anchor_holders(root: yaml.Node) -> set[yaml.Node]:
    """The top-level nodes that hold, at any depth, an anchor that is used.

    Refuses aliases that expand without end or too far, by measuring the expansion without building it.
    """
    sizes: dict[yaml.Node, int] = {}
    top_level: dict[yaml.Node, yaml.Node] = {}
    holders = set()

    def measure(node: yaml.Node, top: yaml.Node) -> int:
        if node in top_level:
            if node not in sizes:
                raise BadInput(f"line {node.start_mark.line + 1}: an anchor holds an alias of itself")
            holders.add(top_level[node])
            return sizes[node]
        top_level[node] = top
        if isinstance(node, yaml.ScalarNode):
            sizes[node] = 1 + len(node.value)
        else:
            children = itertools.chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
            sizes[node] = 1 + sum(measure(child, child if node is root else top) for child in children)
        if holders and sizes[node] > MAX_FILE_BYTES:
            raise BadInput(f"with its aliases written out, it is larger than {MAX_FILE_BYTES} bytes")
        return sizes[node]

    measure(root, root)
    return holders


def _is_setting(key: yaml.Node) -> bool:
    """Whether a top-level key is meant as one, even if misspelt, and is not there just to hold an anchor."""
    name = str(key.value)
    group = name.split(".")[0]
    # `learner_base` is no misspelling of `learner`.
    alike = [setting for setting in RunSettings.model_fields if abs(len(setting) - len(group)) <= 1]
    return name == _MERGE or (not name.startswith(("x-", "_")) and bool(nearest(group, alike)))


def _to_python(node: yaml.Node) -> Any:
    if isinstance(node, yaml.ScalarNode):
        if node.style:
            return node.value
        return None if node.value == "~" else parse_value(node.value)
    if isinstance(node, yaml.SequenceNode):
        return [_to_python(item) for item in node.value]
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
        mapping[key.value] = plain = _to_python(value)
        if key.value == _MERGE:
            for other in plain if isinstance(plain, list) else [plain]:
                if not isinstance(other, dict):
                    raise BadInput(f"{place}: {_MERGE} takes a group of settings, or a list of groups")
                merged = other | merged
    mapping.pop(_MERGE, None)
    return merged | mapping


def _set_once(flat: Flat, key: str, value: Any) -> None:
    if PART_KEY.fullmatch(part := key.removesuffix(".name")):
        key = part
    if key in flat:
        raise BadInput(f"{key} is given twice")
    flat[key] = value
