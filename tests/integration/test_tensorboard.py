import sys

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import orchestrator
from quidpro.errors import BadInput


def test_tensorboard_gets_each_epoch_once_as_the_mean_over_seeds(train):
    run = train("game.steps=8 seeds=2 transport=memory tensorboard=true checkpoint_s=0")
    # As after a crash, the last epoch is played again.
    max((run.path / "checkpoints").glob("epoch-*")).unlink()
    orchestrator.resume(run, epochs=4, quiet=True)
    log = EventAccumulator(str(run.path / "tensorboard")).Reload()
    means = run.metrics.groupby("epoch")["critic_loss"].mean()
    assert [event.step for event in log.Scalars("critic_loss")] == [1, 2, 3, 4]
    assert [event.value for event in log.Scalars("critic_loss")] == pytest.approx(list(means))


def test_a_missing_tensorboard_is_named_before_anything_starts(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    for start in (orchestrator.run, orchestrator.sweep):
        with pytest.raises(BadInput, match="pip install tensorboard"):
            start(tensorboard=True, out=tmp_path)
    assert not list(tmp_path.rglob("config.yaml"))
