"""Checkpoints: one safetensors file with every role's state after the same epoch."""

import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from orchestrator.storage.files import draft_of, sync, write_atomically
from orchestrator.storage.totals import Totals
from quidpro.arrays import State

# Two are kept, in case the newest is damaged.
KEPT = 2
_RECORD, _CHECKSUM = "record", "checksum"
_FILES = "epoch-*.safetensors"


@dataclass
class Checkpoint:
    """By default, the start of a run."""

    totals: Totals = field(default_factory=Totals)
    # Named "<role>/<part>/...", each with the seed as its first axis.
    state: State = field(default_factory=dict)
    # The settings that led to it, by their dotted keys.
    experiment: dict[str, Any] = field(default_factory=dict)


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save(self, checkpoint: Checkpoint) -> None:
        record = {"totals": checkpoint.totals.to_json(), "experiment": checkpoint.experiment}
        arrays = checkpoint.state | {_RECORD: np.frombuffer(json.dumps(record).encode(), np.uint8)}
        path = self._folder / f"epoch-{checkpoint.totals.epoch:010d}.safetensors"
        write_atomically(path, safetensors.numpy.save(arrays | {_CHECKSUM: np.array([_checksum(arrays)])}))
        sync(self._folder)
        # A file for a later epoch can only be a damaged one that the run has fallen back from.
        kept = [other for other in self.newest_first() if other <= path][:KEPT]
        for other in {*self.newest_first(), *self._folder.glob(draft_of(Path(_FILES)).name)} - set(kept):
            other.unlink()

    def latest(self, notify: Callable[[str], None]) -> Checkpoint:
        """The newest checkpoint that is whole."""
        for path in self.newest_first():
            try:
                arrays = safetensors.numpy.load(path.read_bytes())
                if arrays.pop(_CHECKSUM).tolist() != [_checksum(arrays)]:
                    raise ValueError("its checksum is wrong")
                record = json.loads(arrays.pop(_RECORD).tobytes())
                return Checkpoint(Totals.from_json(record["totals"]), arrays, record["experiment"])
            except (SafetensorError, KeyError, ValueError) as error:
                notify(f"{path} is damaged ({error}); going back to what came before it")
        return Checkpoint()

    def newest_first(self) -> list[Path]:
        return sorted(self._folder.glob(_FILES), reverse=True)


def _checksum(arrays: State) -> int:
    checksum = 0
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.tobytes(), checksum)
    return checksum
