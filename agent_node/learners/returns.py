"""Targets for a critic, and schedules. Arrays are [step, seed, episode]."""

import numpy as np

from quidpro.arrays import Bools, Floats


def discounted_sums(terms: Floats, discount: float) -> Floats:
    """Gₜ = termₜ + discount · Gₜ₊₁, with nothing after the last step."""
    sums = terms.copy()
    # Each pass doubles the span that a sum covers, so 150 steps take 8 passes.
    span = 1
    while span < len(sums):
        sums[:-span] += discount**span * sums[span:]
        span *= 2
    return sums


def lambda_returns(rewards: Floats, values: Floats, active: Bools, gamma: float, lam: float) -> Floats:
    """Gₜ = rₜ + γ((1 − λ)Vₜ₊₁ + λGₜ₊₁), where `values` is V before each step.

    As in MATE, nothing is bootstrapped past an episode's end, not even at a time limit.
    Steps that the agent sits out have no V, so the return after them is only discounted.
    """
    terms = rewards.copy()
    if lam < 1:
        terms[:-1] += gamma * (1 - lam) * np.where(active[1:], values[1:], 0)
    returns = discounted_sums(terms, gamma * lam)
    if lam < 1 and np.count_nonzero(comes_back := (active[1:] > active[:-1]).any(axis=0)):
        for step in reversed(range(len(terms) - 1)):
            terms[step] += gamma * np.where(active[step + 1], lam, 1) * terms[step + 1]
        returns[:, comes_back] = terms[:, comes_back]
    return returns


def reward_gradient(of_returns: Floats, active: Bools, gamma: float, lam: float) -> Floats:
    """Turns a gradient by `lambda_returns` into the gradient by its rewards."""
    gradient = discounted_sums(of_returns[::-1], gamma * lam)[::-1]
    if lam < 1 and np.count_nonzero(comes_back := (active[1:] > active[:-1]).any(axis=0)):
        terms = of_returns.copy()
        for step in range(1, len(terms)):
            terms[step] += gamma * np.where(active[step], lam, 1) * terms[step - 1]
        gradient[:, comes_back] = terms[:, comes_back]
    return gradient


def linear_decay(epoch: int, start: float, end: float, epochs: int) -> float:
    """`start` in the first epoch, `end` once `epochs` have passed. Constant if `epochs` is 0."""
    return start + (end - start) * min(1, (epoch - 1) / epochs) if epochs else start
