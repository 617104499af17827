import runpy
import signal
import socket
import sys
from pathlib import Path

import pytest

from agent_node.protocols import Protocol
from orchestrator import load, sweep
from orchestrator.cli.app import main
from orchestrator.experiments import batch
from orchestrator.storage.results import Run, find_runs
from quidpro.errors import BadInput, RunFailed
from tests.support.runs import command_that_heeds, metrics_bytes, plan_for, wait_until

pytestmark = pytest.mark.usefixtures("fork_server")

TINY = {"game.steps": 4, "epochs": 2, "transport": "memory"}


class Fragile(Protocol):
    """Fails while the working folder has a file called `broken`."""

    async def shape(self, window):
        if Path("broken").exists():
            raise ValueError("out of order")
        return window.rewards


@pytest.fixture
def tiny(tmp_path):
    return lambda **settings: sweep(TINY, out=tmp_path / "sweep", quiet=True, **{"cores": 2} | settings)


@pytest.fixture
def crowds(monkeypatch):
    """How many runs were under way when each began."""
    counts, under_way, run = [], set(), batch.Runner.run

    async def counting(runner):
        under_way.add(runner)
        counts.append(len(under_way))
        path = await run(runner)
        under_way.remove(runner)
        return path

    monkeypatch.setattr(batch.Runner, "run", counting)
    return counts


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


async def test_a_sweep_fills_the_cores_and_gives_what_single_runs_do_even_within_an_event_loop(
    tiny, train, crowds
):
    done = tiny(protocol={"name": ["none", "mate"], "token": [1, 2]}, seeds=2)
    names = ["protocol=none", "protocol=mate,protocol.token=1", "protocol=mate,protocol.token=2"]
    assert [run.path.name for run in done.runs] == names
    assert max(crowds) == 2
    assert [len(run.summary["roles"]) for run in done.runs] == [1, 1, 2]
    alone = train("game.steps=4 epochs=2 seeds=2 protocol=mate protocol.token=2")
    assert metrics_bytes(done.runs[2]) == metrics_bytes(alone)
    assert load(done).groupby("label").size().to_dict() == {"none": 4, "mate token=1": 4, "mate token=2": 4}


def test_a_wider_sweep_keeps_finished_runs_under_whatever_name(tiny, crowds):
    (first,) = tiny(protocol="mate").runs
    before = snapshot(first)
    wider = tiny(protocol=["mate", "none"], timeout_s=99)
    assert [run.path.name for run in wider.runs] == ["run", "protocol=none"]
    assert snapshot(first) == before
    assert len(crowds) == 2


def test_more_epochs_extend_a_sweep_and_other_changes_are_refused(tiny, train):
    tiny(seed=[0, 1])
    longer = tiny(seed=[0, 1], epochs=3)
    assert metrics_bytes(longer.runs[0]) == metrics_bytes(train("game.steps=4 transport=memory"))
    before = snapshot(longer)
    with pytest.raises(BadInput, match=r"seed=0 holds a run with learner\.lr=0\.001, and this sweep asks"):
        tiny(seed=[2, 0, 1], epochs=3, learner={"lr": 0.5})
    with pytest.raises(BadInput, match=r"epochs=2: .* has already finished 3"):
        tiny(seed=[2, 0, 1])
    assert snapshot(longer) == before
    with pytest.raises(BadInput, match="the folder of a single run"):
        sweep(seed=[0, 1], out=longer.runs[0])


def test_settings_that_change_no_result_can_be_compared(tiny):
    on_grpc, in_memory = tiny(transport=["grpc", "memory"]).runs
    assert (on_grpc.config["transport"], in_memory.config["transport"]) == ("grpc", "memory")


def test_a_failed_run_is_listed_stops_no_other_and_is_tried_again(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("broken").touch()
    protocols = ["tests.integration.test_sweep:Fragile", "none"]
    with pytest.raises(RunFailed, match=r"(?s)1 of 2 runs did not finish.*test_sweep-Fragile:.*out of order"):
        tiny(protocol=protocols, cores=1)
    assert [run.summary["status"] for run in find_runs([tmp_path])] == ["done", "failed"]
    Path("broken").unlink()
    assert [run.summary["status"] for run in tiny(protocol=protocols).runs] == ["done", "done"]


def test_runs_take_turns_at_a_fixed_port(tiny, crowds):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    tiny(seed=[0, 1], metrics={"port": port})
    assert crowds == [1, 1]


@pytest.mark.parametrize(
    ("words", "cores", "fit"), [("transport=memory", 8, 8), ("agents=2", 8, 4), ("agents=12", 2, 1)]
)
def test_a_run_over_sockets_claims_a_core_for_every_two_roles(words, cores, fit):
    assert batch.how_many_fit(plan_for(words), cores) == fit


def test_only_a_last_part_filled_round_spreads_its_seeds():
    assert [batch.spreads(runs, 4) for runs in (1, 4, 6)] == [[4], [1] * 4, [1] * 4 + [2, 2]]


def test_a_bad_combination_starts_nothing(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    assert main(["sweep", "protocol=mate,none", "agents=2,1", "--out", str(tmp_path / "new")]) == 2
    assert "with protocol=mate agents=1" in capsys.readouterr().err
    assert not (tmp_path / "new").exists()


def test_ctrl_c_keeps_the_epochs_of_every_run_under_way(tiny, tmp_path, train):
    out, words = tmp_path / "sweep", ["game.steps=4", "transport=memory", "epochs=1000000", "seed=0,1,2"]
    tables = [out / f"seed={seed}" / "metrics.csv" for seed in (0, 1)]
    with command_that_heeds([signal.SIGINT], "sweep", *words, "--cores", 2, "--out", out) as process:
        wait_until(lambda: all(path.exists() and path.read_text().count("\n") > 2 for path in tables), 120)
        with pytest.raises(BadInput, match="in use"):
            tiny(seed=[5, 6])
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 130
    runs = [Run(path.parent) for path in tables]
    assert [run.summary["status"] for run in find_runs([out])] == ["interrupted"] * 2
    for run in runs:
        assert (run.path / "checkpoints" / f"epoch-{len(run.metrics):010d}.safetensors").exists()
    epochs = 1 + max(len(run.metrics) for run in runs)
    tiny(seed=[0, 1], epochs=epochs)
    assert metrics_bytes(runs[1]) == metrics_bytes(train(f"game.steps=4 transport=memory seed=1 {epochs=}"))


def test_the_example_analyses_a_sweep(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["analysis.py", str(tmp_path), "1"])
    found = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "analysis.py"))
    assert list(found["efficiency"]) == ["mate token=0.5", "mate token=1.5", "none"]
    assert "gained over no protocol" in capsys.readouterr().out


def test_results_of_code_that_has_been_edited_are_not_reused(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("edited.py").write_text("from edited_parts import Coin")
    Path("edited_parts.py").write_text("from env_server.games.coin import Coin")
    done = tiny(game="edited:Coin")
    before = snapshot(done)
    Path("edited_parts.py").write_text("from env_server.games.coin import Coin\nBONUS = 2")
    with pytest.raises(BadInput, match=r"^edited_parts\.py has changed .* new --out"):
        tiny(game="edited:Coin", epochs=3)
    assert snapshot(done) == before


def test_a_sweep_says_when_its_finished_runs_used_another_transport(tiny, capsys):
    done = tiny()
    sweep(TINY, out=done)
    assert "new --out" not in "".join(capsys.readouterr())
    sweep(TINY, out=done, transport="grpc")
    assert "used transport=memory" in "".join(capsys.readouterr())


def test_resume_takes_no_typed_key_for_a_parameter_of_python(tiny, capsys):
    assert main(["resume", str(tiny().runs[0].path), "quiet=1"]) == 2
    assert "is not a setting" in capsys.readouterr().err
