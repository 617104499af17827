"""`on_epoch`, with real workers."""

import threading

import numpy as np
import pytest

import quidpro
from quidpro import BadInput, Run, RunFailed, StopRun

pytestmark = pytest.mark.usefixtures("fork_server")

TINY = {"game": "ipd", "game.steps": 3, "episodes": 1, "epochs": 4, "transport": "memory"}


def test_a_hook_sees_every_row_on_the_callers_thread_and_a_stopped_run_goes_on(tmp_path):
    seen = []

    def stop_at_even_epochs(result):
        assert threading.current_thread() is caller
        seen.append(result)
        if result.epoch % 2 == 0:
            raise StopRun

    caller = threading.current_thread()
    run = quidpro.run(TINY, seed=7, seeds=2, out=tmp_path, on_epoch=stop_at_even_epochs)
    assert (run.summary["status"], run.summary["epochs"], run.done) == ("stopped", 2, False)
    assert quidpro.resume(run, quiet=True, on_epoch=stop_at_even_epochs).done

    assert [(one.epoch, one.seeds, one.run) for one in seen] == [(n, range(7, 9), run) for n in (1, 2, 3, 4)]
    welfare = run.metrics["efficiency"].to_numpy().reshape(4, 2)
    assert np.allclose([one.figures["efficiency"] for one in seen], welfare)
    assert np.allclose([one.means["efficiency"] for one in seen], welfare.mean(axis=1))


def test_in_a_sweep_an_error_in_the_hook_fails_its_own_run_only(tmp_path):
    def lose_the_tracker(result):
        if result.run.config["protocol"] == "mate":
            raise ConnectionError("the tracker is gone")

    with pytest.raises(RunFailed, match=r"(?s)1 of 2 runs.*on_epoch raised ConnectionError.* at epoch 1"):
        quidpro.sweep(TINY, protocol=["mate", "none"], out=tmp_path, quiet=True, on_epoch=lose_the_tracker)
    assert Run(tmp_path / "protocol=none").done
    assert list((tmp_path / "protocol=mate/checkpoints").glob("*1.safetensors"))


async def never_awaited(result):
    pass


@pytest.mark.parametrize("hook", ["print", never_awaited])
def test_a_hook_that_could_not_be_called_is_refused(hook, tmp_path):
    with pytest.raises(BadInput, match="give a plain function"):
        quidpro.run(TINY, out=tmp_path / "run", on_epoch=hook)
    assert not (tmp_path / "run").exists()
