"""Helpers for files. A crash never leaves half of one."""

import contextlib
import csv
import io
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from quidpro.errors import BadInput

FORMAT = 1


@contextlib.contextmanager
def parsing(path: Path, advice: str = "") -> Iterator[None]:
    """Within the block, a failure to make sense of the file is taken for damage."""
    try:
        yield
    except BadInput:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise BadInput(f"{path} is damaged ({str(error).strip()})" + (advice and f"; {advice}")) from None


def parse_json(content: bytes) -> Any:
    """Raises `ValueError` for anything that is not JSON."""
    try:
        return json.loads(content)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def write_atomically(path: Path, content: bytes) -> None:
    draft = draft_of(path)
    try:
        draft.write_bytes(content)
        sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.part")


def sync(path: Path) -> None:
    """Makes a file's content, or a folder's list of files, outlast a loss of power."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def to_csv(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode(errors="backslashreplace")


def as_text(cell: str) -> str:
    """A user's name for something, kept from being read by a spreadsheet as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def numbered(stem: str) -> Iterator[str]:
    """Names to try until one is free: `stem`, `stem-2` and so on."""
    return itertools.chain([stem], (f"{stem}-{count}" for count in itertools.count(2)))


def natural_order(name: str) -> list[str | int]:
    """A sort key under which `return_2` comes before `return_10`."""
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"(\d+)", name))]
