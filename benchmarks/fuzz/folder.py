"""A run folder with one damaged file, as `load`, `Run`, `eval` and `resume` open it."""

import contextlib
import io
import json
import shutil
from pathlib import Path

import numpy as np
import yaml

from benchmarks.fuzz.mutation import mutate_bytes, mutate_file, mutate_tree
from orchestrator.analysis.loading import load
from orchestrator.analysis.terminal import show_results
from orchestrator.experiments import runs
from orchestrator.experiments.borrowing.trained import TrainedRun
from orchestrator.runtime.code_changes import CodeChanges
from orchestrator.storage.checkpoints import Checkpoint
from orchestrator.storage.epoch import Epoch
from orchestrator.storage.results import Run
from orchestrator.storage.run_folder import RunFolder
from quidpro.errors import BadInput
from quidpro.exchange.meter import Counts

RELEASED = Path(__file__).resolve().parents[2] / "tests" / "format-1"
PATH, OTHER = Path("damaged-run"), Path("other")
CONDITIONS = {"launcher": "local", "transport": "grpc", "tls": False, "blas": ["openblas"]}
ORIGINS = {"borrowed": {"0": {"run": "/runs/first", "epoch": 3, "seeds": [0, 1]}}}


def play_nothing(plan, path, *_, **__) -> None:
    """Takes the place of `execute`: writes what a runner would, around one made-up epoch."""
    folder, code = RunFolder(path, plan.run), CodeChanges()
    with contextlib.closing(folder.metrics):
        folder.create()
        code.edited(plan, path)
        start = folder.reopen(lambda _: None)
        folder.write_settings()
        figures = {"efficiency": np.ones(plan.run.seeds)}
        traffic, waits = {("0", "1", "request"): Counts(1, 1, 0, 1, 9)}, {("0", "request"): np.ones(2)}
        folder.record(epoch := Epoch(start.totals.epoch + 1, figures, traffic, waits, []))
        start.totals.add(epoch, CONDITIONS)
        start.totals.recoveries.append({"cause": "role 0 exited", "epoch": 3, "back_to": 2})
        start.totals.edits.append({"files": ["own.py"], "epoch": 2})
        folder.save(Checkpoint(start.totals, start.state))
        folder.summarise(start.totals, status="done", warnings=["edited"], counted_episodes=2, roles={})


def resume() -> None:
    runs.resume(PATH, epochs=10)
    try:
        _ = Run(PATH).metrics
    except BadInput as error:
        raise AssertionError(f"the resumed run is refused: {error}") from error


def show() -> None:
    run = Run(PATH)
    _ = run.done, run.display, run.origins, run.warnings, run.traffic
    if run.done:
        with contextlib.redirect_stdout(io.StringIO()):
            show_results(run)


def evaluate() -> None:
    trained = TrainedRun(PATH)
    trained.state("", list(trained.seeds))


# Each way to open the folder, with the files that it reads.
WAYS = {
    "load": (lambda: load(PATH), ("config.yaml", "summary.json", "metrics.csv")),
    "load two": (lambda: load(PATH, OTHER), ("config.yaml", "origins.json")),
    "show": (show, ("config.yaml", "summary.json", "traffic.csv", "origins.json")),
    "eval": (evaluate, ("config.yaml", "checkpoints")),
    "resume": (resume, ("config.yaml", "summary.json", "metrics.csv", "checkpoints", ".reached.json")),
}


def files_of(path: Path) -> dict[str, bytes]:
    return {
        str(file.relative_to(path)): file.read_bytes() for file in sorted(path.rglob("*")) if file.is_file()
    }


def mutate_checkpoint(rng, content: bytes) -> bytes:
    """Most of the file is weights, so the header gets changes of its own."""
    if rng.random() < 0.3:
        return mutate_bytes(rng, content)
    end = 8 + int.from_bytes(content[:8], "little")
    header = mutate_file(rng, content[8:end], ("BF16", "F8_E4M3", "I32", "BOOL", "record", "checksum"))
    return len(header).to_bytes(8, "little") + header + content[end:]


class Target:
    def __init__(self) -> None:
        runs.execute = play_nothing
        shutil.copytree(RELEASED, OTHER)
        shutil.copytree(RELEASED, PATH)
        resume()
        (PATH / "origins.json").write_text(json.dumps(ORIGINS))
        self._folders = {"0.1.0": files_of(RELEASED), "today": files_of(PATH)}

    def draw(self, rng) -> tuple[str, str, str, bytes | None]:
        """The way to open it, the folder, one of its files, and that file's content or None."""
        way, release = rng.choice(list(WAYS)), rng.choice(list(self._folders))
        files = self._folders[release]
        name = rng.choice([name for name in files if name.startswith(WAYS[way][1])])
        if (draw := rng.random()) < 0.02:
            return way, release, name, rng.choice((None, b""))
        if name.endswith(".safetensors"):
            return way, release, name, mutate_checkpoint(rng, files[name])
        if draw < 0.6 and not name.endswith(".csv"):
            dump = json.dumps if name.endswith(".json") else yaml.safe_dump
            tree = json.loads(files[name]) if name.endswith(".json") else yaml.safe_load(files[name])
            return way, release, name, dump(mutate_tree(rng, tree)).encode()
        return way, release, name, mutate_file(rng, files[name])

    def check(self, case) -> None:
        way, release, name, content = case
        files = {
            key: data for key, data in (self._folders[release] | {name: content}).items() if data is not None
        }
        shutil.rmtree(PATH)
        (PATH / "checkpoints").mkdir(parents=True)
        for key, data in files.items():
            (PATH / key).write_bytes(data)
        try:
            WAYS[way][0]()
        except BadInput as refusal:
            assert files_of(PATH) == files, f"a refused folder has changed: {refusal}"
            assert str(PATH) in str(refusal) or way == "resume", f"no folder is named: {refusal}"
            raise
        assert way == "resume" or files_of(PATH) == files, "reading has changed the folder"
