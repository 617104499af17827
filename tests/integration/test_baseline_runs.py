"""PPO, LIO, the mediator and contracts, as real processes."""

import numpy as np
import pytest

from orchestrator import resume
from tests.support.in_process import BRIEF, Stage
from tests.support.runs import metrics_bytes

MEDIATOR = "protocol=mediator protocol.constrained=true protocol.plan_steps=2"
CONTRACT = "protocol=contract protocol.explore_epochs=2"


@pytest.mark.parametrize(
    ("words", "kinds"),
    [
        ("game=coin protocol=mate learner=ppo", {"request", "response"}),
        ("game=coin protocol=lio", {"move", "incentive", "weights", "trajectories"}),
        (f"game=harvest {MEDIATOR}", {"delegation", "instruction", "report"}),
        (f"game={BRIEF} {MEDIATOR}", {"delegation", "instruction", "report"}),
        (f"game={BRIEF} {CONTRACT}", {"proposal", "acceptance", "transfer"}),
    ],
)
def test_results_depend_on_neither_the_transport_nor_a_resume(train, words, kinds):
    words += " agents=3 game.steps=7 episodes=5 seeds=3 network.loss=0.2 learner.hidden=8"
    whole = train(words, epochs=5, transport="memory")
    resumed = resume(train(words, epochs=3), epochs=5, quiet=True)
    assert metrics_bytes(resumed) == metrics_bytes(whole)
    traffic = resumed.traffic.groupby("kind").sum(numeric_only=True).drop(["observation", "action"])
    assert set(traffic.index) == kinds and traffic["dropped"].all()
    assert traffic["messages"].equals(traffic["delivered"] + traffic["dropped"])
    assert traffic["messages"].sum() == whole.metrics["messages"].sum()


@pytest.mark.parametrize("protocol", [MEDIATOR, CONTRACT])
def test_nothing_changes_while_learning_is_off(protocol):
    stage = Stage(f"game=grid game.steps=4 {protocol} learn=false")

    def snapshot():
        return {
            name: {key: a.copy() for key, a in role.state().items()} for name, role in stage.roles.items()
        }

    before = snapshot()
    assert stage.play(4)["0"]["agreement_rate"] > 0
    np.testing.assert_equal(snapshot(), before)
