"""The one reader of summary.json, which `RunFolder` writes."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.storage.files import parsing

# Of each entry of `socket_bytes`.
SOCKET_KEYS = ("sender", "receiver", "bytes", "segments")


def read_summary(folder: Path) -> dict[str, Any]:
    """Empty until the run has written it."""
    with parsing(path := folder / "summary.json", "delete it, and `quidpro resume` writes it anew"):
        return dict(json.loads(path.read_bytes())) if path.exists() else {}


def is_done(summary: Mapping[str, Any], epochs: int | None = None) -> bool:
    """Whether the run came to its end and, if `epochs` is given, did so after that many."""
    return summary.get("status") == "done" and epochs in (None, summary.get("epochs"))
