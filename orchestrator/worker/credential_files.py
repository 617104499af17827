"""A worker's credentials as a file: plain JSON that only its owner can read."""

import contextlib
import fnmatch
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from quidpro.errors import BadInput
from quidpro.wire.credentials import WIRE_VERSION, Credentials, version_mismatch

_POLL_S = 0.1


def encode(credentials: Credentials) -> bytes:
    """One line."""
    return json.dumps({"version": WIRE_VERSION} | credentials.model_dump()).encode() + b"\n"


def decode(data: bytes, source: object) -> Credentials:
    """Its errors quote nothing from the data, which is secret."""
    complaint = f"{source} does not hold the credentials that `launcher=manual` writes"
    try:
        fields = json.loads(data)
    except ValueError:
        raise BadInput(f"{complaint}: it is not JSON") from None
    if not isinstance(fields, dict) or "version" not in fields:
        raise BadInput(complaint)
    if (version := fields.pop("version")) != WIRE_VERSION:
        raise BadInput(f"{source}: {version_mismatch(run=version, worker=WIRE_VERSION)}")
    try:
        return Credentials.model_validate(fields)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise BadInput(f"{complaint}: {place} is missing or wrong") from None


def write_credentials(credentials: Credentials, folder: Path) -> Path:
    # A temporary file is private from its first byte, and nobody finds it half written.
    with tempfile.NamedTemporaryFile(dir=folder, suffix=".part", delete=False) as draft:
        draft.write(encode(credentials))
    return Path(draft.name).replace(folder / f"{credentials.worker}.json")


def read_credentials(file: Path) -> Credentials:
    try:
        return decode(file.read_bytes(), file)
    except OSError as error:
        raise BadInput(f"cannot read {file}: {error.strerror}") from None


def take_credentials(
    folder: Path,
    roles: str,
    unclaimed_s: float,
    check: Callable[[Credentials], Credentials] = lambda credentials: credentials,
) -> Credentials | None:
    """Waits for the file of a role that matches a pattern, and removes it. None once the run is over.

    A file whose credentials `check` refuses stays.
    """
    while folder.is_dir():
        for file in sorted(folder.glob("*.json")):
            # Of all who read a file, only one can remove it.
            with contextlib.suppress(FileNotFoundError):
                if fnmatch.fnmatch(file.stem, roles) and time.time() - file.stat().st_mtime >= unclaimed_s:
                    credentials = check(decode(file.read_bytes(), file))
                    file.unlink()
                    return credentials
        time.sleep(_POLL_S)
    return None
