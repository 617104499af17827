"""Learners on a GPU. These tests are skipped on a machine without one."""

import numpy as np
import pytest
import torch

import quidpro
from tests.support.in_process import Stage
from tests.support.networks import HERE

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize(
    "words",
    [
        "learner.network=mlp",
        "learner.network=cnn history=2",
        "learner.network=gru learner=ppo learner.minibatches=2",
        "protocol=dcl",
        "protocol=dcl learner.network=cnn",
    ],
)
def test_an_epoch_on_the_gpu_ends_near_where_it_does_on_the_cpu(words):
    cpu, gpu = (Stage(f"{words} seeds=2 game.steps=8 learner.device={device}") for device in ("cpu", "cuda"))
    before = {name: array.copy() for name, array in cpu.roles["0"].state().items() if "weights" in name}
    assert gpu.play()["0"]["critic_loss"] == pytest.approx(cpu.play()["0"]["critic_loss"], rel=0.01)
    for name, first in before.items():
        expected, found = (stage.roles["0"].state()[name] - first for stage in (cpu, gpu))
        assert np.abs(found - expected).sum() < 0.05 * np.abs(expected).sum(), name


def test_buffers_and_dropout_work_on_the_gpu():
    stage = Stage(f"learner.network={HERE}:normalised learner.device=cuda game.steps=8")
    stage.play(2)
    agent = stage.roles["0"]
    agent.restore(agent.state())
    assert all(buffer.is_cuda for buffer in agent.learner.actor.buffers())
    assert agent.state()["learner/actor/untrained/2.num_batches_tracked"].tolist() == [2]


def test_a_run_on_the_gpu_learns_resumes_and_plays_on_the_cpu(tmp_path):
    given = {"game": f"{HERE}:Cue", "protocol": "none", "episodes": 200, "epochs": 20, "quiet": True}
    learner = {"network": "gru", "lr": 0.01, "device": "cuda"}
    run = quidpro.resume(quidpro.run(learner=learner, out=tmp_path / "run", **given), epochs=40, quiet=True)
    played = quidpro.evaluate(run, {"learner.device": "cpu"}, out=tmp_path / "eval", quiet=True)
    assert played.config["learner.device"] == "cpu" and played.metrics["efficiency"].mean() > 1.9
    assert quidpro.policy(run)([1, 0]) in (0, 1)
