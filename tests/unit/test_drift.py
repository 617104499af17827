"""Reward drift scales what the agents are told, and leaves the game's figures alone."""

import math

import numpy as np
import pandas as pd
import pytest

from orchestrator.config import parse_assignments
from orchestrator.config.idle import refuse_idle
from orchestrator.runtime.diagnosis import diagnose
from quidpro.errors import BadInput
from tests.support.in_process import RECORDER, Stage
from tests.support.runs import plan_for

GAME = f"game.steps=12 episodes=3 seeds=2 protocol=none learner={RECORDER}"
LINEAR = "drift.schedule=linear-increase drift.epochs=4"


@pytest.mark.parametrize(
    ("words", "factors"),
    [
        (LINEAR, [1, 1.25, 1.5]),
        (f"{LINEAR} epochs=3", [1, 1.25, 1.5]),
        ("drift.schedule=exponential-decay drift.epochs=2", [1, math.exp(-0.5), math.exp(-1)]),
        # An evaluation.
        (f"{LINEAR} trained_for=9", [3, 3, 3]),
    ],
)
def test_agents_get_scaled_rewards_while_the_figures_stay_in_the_games_units(words, factors):
    plain, drifting = Stage(GAME), Stage(f"{GAME} {words}")
    for factor in factors:
        expected, figures = plain.play(), drifting.play()
        assert figures["env"].pop("drift_factor").tolist() == [factor, factor]
        np.testing.assert_equal(figures["env"], expected["env"])
        for agent in (0, 1):
            rewards = plain.rollout(agent).rewards
            assert rewards.any()
            np.testing.assert_allclose(drifting.rollout(agent).rewards, factor * rewards, rtol=1e-6)


def test_a_pace_without_a_schedule_is_refused():
    with pytest.raises(BadInput, match=r"drift\.epochs has no effect with drift\.schedule=none"):
        refuse_idle(parse_assignments(["drift.epochs=5"]), plan_for("drift.epochs=5").run)


def test_drift_passes_neither_for_a_protocols_work_nor_for_divergence():
    returns, factors = np.array([1.0, -2]), np.array([1, 5000])
    columns = {"epoch": [1, 2], "drift_factor": factors, "critic_loss": (returns * factors) ** 2}
    for agent in (0, 1):
        columns |= {f"return_{agent}": returns, f"shaped_return_{agent}": returns * factors}
    (warning,) = diagnose(plan_for(f"protocol=mate {LINEAR}"), pd.DataFrame(columns))
    assert "never acted" in warning
