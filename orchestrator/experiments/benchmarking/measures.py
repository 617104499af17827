"""The measures of a finished run, each with a value for every seed."""

import math

import numpy as np

from orchestrator.analysis.reports.statistics import epochs_to_reach
from orchestrator.analysis.traffic import counted_episodes
from orchestrator.experiments.batch import Job
from orchestrator.experiments.payoffs import payoff_column
from orchestrator.storage.figure_names import WELFARE
from orchestrator.storage.results import Run
from quidpro.arrays import Floats, ratio
from quidpro.exchange.meter import PAYLOAD_BYTES
from quidpro.wire.frames import ACTION

# Shares of a run's epochs: those whose mean is final, and those of a moving mean.
_FINAL, _MOVING = 0.1, 0.02
_MOST_OF_THE_WAY = 0.9


def measure(job: Job) -> dict[str, Floats]:
    run, plan = Run(job.path), job.plan
    metrics, traffic = run.metrics, run.traffic

    def curves(column: str) -> Floats:
        return np.asarray(metrics[column].to_numpy(float).reshape(-1, plan.run.seeds).T)

    payoffs = np.array([final(curves(payoff_column(plan, agent))) for agent in range(plan.run.agents)])
    # An episode may end early, so the steps are counted by the actions.
    steps = traffic.loc[traffic["kind"] == ACTION, "messages"].max() / plan.run.seeds
    steps *= counted_episodes(run) / plan.run.episodes
    return {
        "welfare": final(curves(WELFARE)),
        "epochs": epochs_to_final(curves(WELFARE)),
        "equality": equality(payoffs),
        "bytes_per_step": curves(PAYLOAD_BYTES).sum(axis=1) / steps,
    }


def final(curves: Floats) -> Floats:
    """[seed, epoch] -> [seed]"""
    return np.asarray(curves[:, -math.ceil(_FINAL * curves.shape[1]) :].mean(axis=1))


def epochs_to_final(curves: Floats) -> Floats:
    """When a moving mean has first come most of the way from the first epoch's value to the final one."""
    way, window = final(curves) - curves[:, 0], math.ceil(_MOVING * curves.shape[1])
    short_of_it = np.sign(way)[:, None] * (curves - curves[:, :1] - _MOST_OF_THE_WAY * way[:, None])
    return np.minimum(epochs_to_reach(short_of_it, 0, window), curves.shape[1])


def equality(payoffs: Floats) -> Floats:
    """[agent, seed] -> [seed]: one minus the Gini coefficient, scaled so that losses also give 0 to 1."""
    gaps, sizes = abs(payoffs[:, None] - payoffs).sum(axis=(0, 1)), abs(payoffs).sum(axis=0)
    return np.where(gaps == 0, 1, 1 - ratio(gaps, 2 * len(payoffs) * sizes))
