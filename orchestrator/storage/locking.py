"""Gets a command a folder of its own to write in, or says why it cannot have one."""

import contextlib
import errno
import re
import time
from collections.abc import Iterator
from pathlib import Path

import filelock

from orchestrator.storage.files import numbered
from quidpro.errors import BadInput, RunFailed
from quidpro.settings import RunSettings

OWN_FILES = (
    "config.yaml",
    "typed.yaml",
    "metrics.csv",
    "traffic.csv",
    "traffic_lost.csv",
    "summary.json",
    "curves.png",
    "checkpoints",
    "logs",
    "trace",
)


@contextlib.contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Makes the folder. Within the block, a failure to write is taken for a bad choice of it."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise BadInput(f"cannot write {error.filename or path}: {error.strerror}") from None


@contextlib.contextmanager
def lock_folder(path: Path) -> Iterator[None]:
    """Makes a folder, and keeps other commands out of it."""
    lock = filelock.FileLock(path / ".lock", timeout=0)
    with writing_to(path):
        try:
            lock.acquire()
        except filelock.Timeout:
            # Where there is no flock, filelock marks the folder with a file, which a crash leaves behind.
            raise BadInput(
                f"{path} is in use by another command. If none is running, here or on another machine, "
                f"the lock has outlived a crash: delete {lock.lock_file}"
            ) from None
    try:
        yield
    finally:
        lock.release()


def cannot_write(path: Path, error: OSError) -> RunFailed:
    cause = f"{error.strerror or error} ({error.filename or path})"
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        again = f"go on with `quidpro resume {path}`" if (path / "config.yaml").exists() else "start again"
        cause += f". Make room, then {again}."
    return RunFailed(cause)


def refuse_if_used(path: Path) -> None:
    if taken := [name for name in OWN_FILES if (path / name).exists()]:
        raise BadInput(
            f"--out: {path} already holds {taken[0]}, and a run is never overwritten. "
            "Choose another folder, or continue that run with `quidpro resume`."
        )


def fresh_path(run: RunSettings) -> Path:
    """A new, empty folder under `runs/`."""
    stem = re.sub(r"[^\w-]", "-", f"{run.game.name}-{run.protocol.name}-{time.strftime('%Y%m%d-%H%M%S')}")
    with writing_to(Path("runs")):
        for path in (Path("runs", name) for name in numbered(stem)):
            with contextlib.suppress(FileExistsError):
                path.mkdir()
                break
    return path
