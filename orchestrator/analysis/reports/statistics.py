"""The statistics of a report, after Agarwal et al. (2021). The first axis of every array is the seed.

NaN stands for a figure that is undefined. It is left out of a mean, and never counted as zero.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from quidpro.arrays import Floats, ratio


@np.errstate(invalid="ignore")
def mean(values: Floats, axis: int = 0) -> Floats:
    return ratio(np.nansum(values, axis), np.count_nonzero(~np.isnan(values), axis))


@np.errstate(invalid="ignore")
def interval(*samples: Floats) -> Floats:
    """Student's 95% interval for one sample's mean, or Welch's for the sum of several samples' means.

    Each [seed, ...] -> [2, ...]. A sample with one seed gives none, nor does one with an infinite value.
    """
    freedom = np.array([np.count_nonzero(~np.isnan(sample), axis=0) - 1 for sample in samples])
    variances = ratio(np.array([mean(np.square(sample - mean(sample))) for sample in samples]), freedom)
    centre, reach = sum(map(mean, samples)), np.sqrt(total := variances.sum(axis=0))
    if (total > 0).any():
        # Late, and not through scipy.stats, which is slow to import: every run ends by drawing its curves.
        from scipy.special import stdtrit

        pooled = 1 / ((variances / total) ** 2 / freedom).sum(axis=0)
        reach = np.where(total == 0, 0, reach * stdtrit(pooled, 0.975))
    return np.stack([centre - reach, centre + reach])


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
    # The padding keeps a window that is not yet full below the threshold.
    above = np.pad(curves - threshold, [(0, 0), (window - 1, 0)], constant_values=-np.inf)
    reached = np.array([mean(sliding_window_view(seed, window), axis=1) >= 0 for seed in above])
    return np.where(reached.any(axis=1), reached.argmax(axis=1) + 1, np.inf)


def binned(curves: Floats, width: int) -> Floats:
    """The means of consecutive epochs, the last of which may have fewer: [seed, epoch] -> [seed, bin]."""
    padded = np.pad(curves, [(0, 0), (0, -curves.shape[1] % width)], constant_values=np.nan)
    return mean(padded.reshape(len(curves), -1, width), axis=2)


def _defined(values: Floats) -> Floats:
    return values[~np.isnan(values)]
