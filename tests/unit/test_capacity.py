import resource

import pytest
import safetensors.numpy

from orchestrator.runtime import capacity
from orchestrator.runtime.footprint import footprints
from orchestrator.storage.results import Run
from quidpro import BadInput, Rollout, Seat, Spaces
from tests.support.failures import play
from tests.support.runs import plan_for

GB = 2**30


@pytest.fixture
def free_memory(monkeypatch):
    monkeypatch.setattr(capacity, "free_memory", lambda: 16 * GB)


@pytest.mark.usefixtures("free_memory")
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("episodes=1000000000", "a frame would hold .* episodes=1000000000"),
        ("episodes=1000000000 transport=memory", "of memory"),
        (f"episodes=1{'0' * 400}", "less than or equal to 1000000000"),
        ("seeds=10000 episodes=100 network.window=episode", "a frame would hold .* network.window=episode"),
        ("seeds=5000 agents=4", "needs about .*B of memory.* seeds=5000"),
        ("history=1000 game.steps=100000", "of memory.* game.steps=100000, history=1000"),
        ("game.steps=100000 episodes=1000 transport=memory", "of memory"),
        ("learner.hidden=4096 learner.layers=16", "a checkpoint would hold .* learner.hidden=4096"),
        ("protocol=dcl learner.hidden=4096 seeds=3", "a frame would hold .* learner.hidden=4096"),
        ("protocol=mediator seeds=20 game.steps=10000", "a frame would hold .* game.steps=10000"),
        ("agents=4 protocol=mediator network.bandwidth_mbps=1 seeds=10", "set timeout_s to"),
        ("protocol=dcl agents=128 learner.hidden=64", "of memory"),
    ],
)
def test_a_size_that_cannot_be_held_is_refused_before_anything_is_written(words, cause, tmp_path):
    with pytest.raises(BadInput, match=cause):
        play(words, tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.usefixtures("free_memory")
@pytest.mark.parametrize(
    "words",
    [
        "agents=64 network.topology=ring",
        "agents=4 protocol=mediator network.bandwidth_mbps=1",
        "agents=32 transport=mqtt",
        "agents=4 seeds=100 network.window=episode",
        "game=harvest agents=12 seeds=20",
        "game=public-goods agents=10 protocol=dcl seeds=100",
    ],
)
def test_the_sizes_of_real_experiments_pass(words):
    assert capacity.check_capacity(plan_for(words)) is None


@pytest.mark.usefixtures("fork_server")
@pytest.mark.parametrize(
    "words",
    [
        "protocol=si-mate history=2 learner.network=gru",
        "protocol=si-mate history=2",
        "protocol=dcl agents=3 learner.hidden=32",
    ],
)
def test_the_footprint_foretells_a_real_runs_checkpoint_and_largest_frame(words, tmp_path):
    words += " game.steps=3 episodes=20 seeds=2 epochs=1"
    run, foretold = Run(play(words, tmp_path)), footprints(plan_for(words))[0]
    (checkpoint,) = (tmp_path / "checkpoints").glob("*.safetensors")
    state = safetensors.numpy.load_file(checkpoint)
    held = sum(array.nbytes for name, array in state.items() if name.startswith("0/"))
    assert held == pytest.approx(2 * foretold.state, rel=0.01)
    largest = (run.traffic["bytes"] / run.traffic["frames"]).max()
    assert 0.9 * 2 * foretold.frame < largest < 2 * foretold.frame + 64


def test_the_footprint_covers_a_rollout_with_masks():
    plan = plan_for("game=pd game.steps=9 protocol=none")
    plan = plan.model_copy(update={"game": plan.game.model_copy(update={"action_counts": (1000, 1000)})})
    rollout = Rollout(Seat(plan, range(1), "0"), Spaces(1, 1000), 1, "uint8")
    rollout.allow(0, 0, False)
    # Beside its mask, a learner holds a float of noise for each action.
    assert footprints(plan)[0].rollout > 5 * rollout.allowed.nbytes


@pytest.mark.usefixtures("free_memory")
def test_a_straggler_takes_the_memory_of_a_delay():
    straggler = footprints(plan_for("network.stragglers.agents=0 network.stragglers.delay_ms=5"))
    assert straggler == footprints(plan_for("network.delay_ms=5")) != footprints(plan_for())


def test_a_soft_limit_on_open_files_is_lifted():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    plan = plan_for("agents=200 network.topology=ring episodes=1")
    resource.setrlimit(resource.RLIMIT_NOFILE, (400, hard))
    try:
        capacity.check_capacity(plan)
        assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] > 3 * 200
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_a_hard_limit_on_open_files_is_a_refusal(monkeypatch):
    # A process cannot take back a lower hard limit, so this one only pretends to have it.
    monkeypatch.setattr(resource, "getrlimit", lambda _: (100, 100))
    with pytest.raises(
        BadInput, match="65 processes need a limit of 259 open files, and this system allows 100"
    ):
        capacity.check_capacity(plan_for("agents=64"))
