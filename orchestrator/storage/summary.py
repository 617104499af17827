"""The one reader of summary.json, which `RunFolder` writes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.storage.files import FORMAT, parse_json, parsing
from orchestrator.storage.schemas import SocketCounts, Summary, checked
from quidpro.errors import BadInput

SOCKET_KEYS = tuple(SocketCounts.__annotations__)


def read_summary(folder: Path) -> dict[str, Any]:
    """Empty until the run has written it."""
    if not (path := folder / "summary.json").exists():
        return {}
    with parsing(path, "delete it, and `quidpro resume` writes it anew"):
        stored = parse_json(path.read_bytes())
        if isinstance(stored, dict) and (found := stored.get("format", FORMAT)) != FORMAT:
            raise BadInput(
                f"{folder} is a run folder of format {found}, and this release reads format {FORMAT}; "
                "upgrade quidpro"
            )
        return checked(stored, Summary)


def is_done(summary: Mapping[str, Any], epochs: int | None = None) -> bool:
    """Whether the run came to its end and, if `epochs` is given, did so after that many."""
    return summary.get("status") == "done" and epochs in (None, summary.get("epochs"))
