"""The statistics of a report, after Agarwal et al. (2021). The first axis of every array is the seed.

NaN stands for a figure that is undefined. It is left out of a mean, and never counted as zero.
"""

import numpy as np
from numpy.typing import ArrayLike

from quidpro.arrays import Floats, ratio


@np.errstate(invalid="ignore")
def mean(values: Floats, axis: int = 0) -> Floats:
    return ratio(np.nansum(values, axis), np.count_nonzero(~np.isnan(values), axis))


@np.errstate(invalid="ignore")
def interval(values: Floats) -> Floats:
    """Student's 95% interval of the mean: [seed, ...] -> [2, ...]. One seed gives none, nor does infinity."""
    centre, seeds = mean(values), np.count_nonzero(~np.isnan(values), axis=0)
    centre = np.where(np.isfinite(centre), centre, np.nan)
    reach = np.sqrt(ratio(mean(np.square(values - centre)), seeds - 1))
    if (seeds > 1).any():
        reach = reach * _t_critical(seeds - 1)
    return np.stack([centre - reach, centre + reach])


@np.errstate(invalid="ignore")
def t_interval(*samples: Floats) -> Floats:
    """Welch's 95% interval for the sum of the samples' means, or Student's for one: [seed], ... -> [2]."""
    samples = tuple(map(_defined, samples))
    sizes = np.array([len(sample) for sample in samples])
    if sizes.min() < 2:
        return np.full(2, np.nan)
    variances = np.array([sample.var(ddof=1) for sample in samples]) / sizes
    reach = 0.0
    if total := variances.sum():
        reach = float(_t_critical(1 / ((variances / total) ** 2 / (sizes - 1)).sum()) * np.sqrt(total))
    bounds: Floats = sum(sample.mean() for sample in samples) + np.array([-reach, reach])
    return bounds


def interquartile_mean(values: Floats) -> float:
    """The mean without the lowest and the highest quarter of the seeds, rounded down."""
    ranked = np.sort(_defined(values))
    cut = len(ranked) // 4
    return float(mean(ranked[cut : len(ranked) - cut]))


def probability_of_improvement(first: Floats, second: Floats) -> float:
    """The chance that a seed of the first beats a seed of the second. A tie counts half."""
    ours, theirs = _defined(first), np.sort(_defined(second))
    twice_beaten = theirs.searchsorted(ours, "left") + theirs.searchsorted(ours, "right")
    return float(twice_beaten.sum() / (2 * ours.size * theirs.size)) if ours.size and theirs.size else np.nan


def epochs_to_reach(curves: Floats, threshold: float, window: int) -> Floats:
    """The first epoch that ends `window` epochs whose mean is at the threshold or above, else infinity.

    [seed, epoch] -> [seed], with epochs counted from 1.
    """
    above = curves - threshold
    # Infinite values are counted apart, since a running sum would never come back from one.
    both = np.stack(
        [np.nan_to_num(above, posinf=0, neginf=0), ~np.isnan(above), above == np.inf, above == -np.inf]
    )
    running = np.pad(both.cumsum(-1), [(0, 0), (0, 0), (1, 0)])
    excess, counted, highest, lowest = running[..., window:] - running[..., :-window]
    ends = np.arange(window, curves.shape[1] + 1)
    reached = ((excess >= 0) | (highest > 0)) & (counted > 0) & (lowest == 0)
    first: Floats = np.where(reached, ends, np.inf).min(axis=1, initial=np.inf)
    return first


def binned(curves: Floats, width: int) -> Floats:
    """The means of consecutive epochs, the last of which may have fewer: [seed, epoch] -> [seed, bin]."""
    padded = np.pad(curves, [(0, 0), (0, -curves.shape[1] % width)], constant_values=np.nan)
    return mean(padded.reshape(len(curves), -1, width), axis=2)


def _t_critical(freedom: ArrayLike) -> Floats:
    """The value that |T| exceeds one time in twenty."""
    # Late, and not through scipy.stats, which is slow to import: every run ends by drawing its curves.
    from scipy.special import stdtrit

    return np.asarray(stdtrit(np.asarray(freedom, float), 0.975))


def _defined(values: Floats) -> Floats:
    return values[~np.isnan(values)]
