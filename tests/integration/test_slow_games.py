"""A slow environment's copies are spread over processes."""

import psutil
import pytest

from env_server.adapters.spread import count_processes
from orchestrator.runtime.placement import with_game_cores
from quidpro import RunFailed
from tests.support.marks import needs_ray
from tests.support.runs import metrics_bytes, plan_for, wait_until

WORDS = "game=tests.support.environments:Slow game.steps=4 game.autoscale_inputs=false protocol=mate"


def children(folder):
    return [int(file.stem) for file in folder.glob("*.pid")]


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("words", "started", "cause"),
    [
        ("game_cores=3", 2, None),
        (
            "game_cores=2 game.fate=kill",
            2,
            "a process that steps game=tests.support.environments:Slow was killed",
        ),
        ("game_cores=2 game.fate=hang", 2, "role env was killed by SIGKILL"),
    ],
)
def test_results_are_the_same_on_any_cores_and_no_process_is_left(train, tmp_path, words, started, cause):
    shared = f"{WORDS} game.folder={tmp_path} seeds=2 episodes=5"
    alone = train(f"{shared} game_cores=1 transport=memory")
    assert not children(tmp_path)
    spread = train(f"{shared} {words}")
    assert metrics_bytes(spread) == metrics_bytes(alone) and len(children(tmp_path)) == started
    assert [cause in recovery["cause"] for recovery in spread.summary["recoveries"]] == [True] * bool(cause)
    wait_until(lambda: all(map(has_ended, children(tmp_path))), 20)


def test_an_error_in_a_child_process_names_its_cause_and_place(train, tmp_path):
    with pytest.raises(RunFailed, match=r"(?s)epoch 2: KeyError: 'no such door'.*in meet_fate"):
        train(f"{WORDS} game.folder={tmp_path} game.fate=error game_cores=2 transport=memory")
    assert [has_ended(pid) for pid in children(tmp_path)] == [True]


def test_only_work_that_outweighs_its_messages_is_spread():
    assert [count_processes(step_s, 10, 8) for step_s in (2e-5, 2.2e-4, 1e-2)] == [1, 4, 8]
    assert count_processes(1, 3, 8) == 3


@pytest.mark.parametrize(
    ("words", "cores", "share"),
    [
        ("", 8, 8),
        ("", 1, 1),
        ("transport=memory seeds=3", 8, 2),
        ("transport=memory seeds=20", 8, 1),
        pytest.param("launcher=ray ray.cpus=2.5", 8, 2, marks=needs_ray),
        ("launcher=manual", 8, None),
        ("game_cores=3", 1, 3),
    ],
)
def test_a_game_gets_only_the_cores_that_are_spare(words, cores, share):
    assert with_game_cores(plan_for(words), cores).run.game_cores == share
