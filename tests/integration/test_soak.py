import runpy
import signal
from pathlib import Path
from types import SimpleNamespace

from tests.support.failures import play, results_of

soak = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "soak.py")))


def test_a_commitment_run_outlives_a_role_and_then_its_orchestrator(fork_server, tmp_path):
    words, tally = f"{soak.SMALL} protocol=dcl game=pd", soak.Tally()
    faults = [
        soak.Fault(2, "play", signal.SIGKILL, victim=0),
        soak.Fault(8, "play", signal.SIGSTOP, victim=None),
    ]
    results = soak.run_with_faults(f"{words} checkpoint_s=0", tmp_path / "shaken", faults, tally)
    assert tally.faults.total() == 2
    assert results == results_of(play(words, tmp_path / "undisturbed"))
