from signal import SIGKILL, SIGSTOP

from benchmarks.soak.command import ROLE, RUN_ORCHESTRATOR
from benchmarks.soak.experiments import Experiment
from benchmarks.soak.faults import PLAY, Fault, run_with_faults
from tests.support.failures import play, results_of


def test_a_commitment_run_outlives_a_role_and_then_its_orchestrator(fork_server, tmp_path):
    words = "protocol=dcl game=pd episodes=2 seeds=2 epochs=70"
    faults = [Fault(ROLE, SIGKILL, PLAY), Fault(RUN_ORCHESTRATOR, SIGSTOP, PLAY)]
    results, landed = run_with_faults(Experiment(f"{words} checkpoint_s=0"), tmp_path / "shaken", faults)
    assert [fault.victim for fault in landed] == [ROLE, RUN_ORCHESTRATOR]
    assert results == results_of(play(words, tmp_path / "undisturbed"))
