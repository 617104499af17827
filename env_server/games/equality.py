"""The equality of the agents' returns (Pérolat et al. 2017)."""

from quidpro.arrays import Floats, Ints, ratio


def equality(returns: Ints) -> Floats:
    """[agent, seed] -> [seed]: one minus the Gini coefficient, undefined unless the sum is positive."""
    gaps = abs(returns[:, None] - returns).sum(axis=(0, 1))
    return 1 - ratio(gaps, 2 * len(returns) * returns.sum(axis=0))
