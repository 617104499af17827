"""The statistics of a report, after Agarwal et al. (2021). The first axis of every array is the seed.

NaN stands for a figure that is undefined. It is left out of a mean, and never counted as zero.
"""

import numpy as np

from quidpro.arrays import Floats, ratio

RESAMPLES = 2000


def mean(values: Floats, axis: int = 0) -> Floats:
    return ratio(np.nansum(values, axis), np.count_nonzero(~np.isnan(values), axis))


def resampled_means(values: Floats) -> Floats:
    """The means of seeds drawn with replacement: [seed, ...] -> [RESAMPLES, ...]. Always the same draws."""
    seeds = len(values)
    draws = np.random.default_rng(0).multinomial(seeds, np.full(seeds, 1 / seeds), RESAMPLES)
    weights, defined = draws.astype(float), ~np.isnan(values)
    return ratio(weights @ np.where(defined, values, 0), weights @ defined.astype(float))


def interval(values: Floats) -> Floats:
    """The 95% percentile bootstrap interval of the mean: [seed, ...] -> [2, ...]. One seed gives none."""
    columns = values.reshape(len(values), -1)
    bounds = np.full((2, columns.shape[1]), np.nan)
    if (enough := np.count_nonzero(~np.isnan(columns), axis=0) > 1).any():
        means = resampled_means(columns[:, enough])
        percentile = np.nanpercentile if np.isnan(means).any() else np.percentile
        bounds[:, enough] = percentile(means, [2.5, 97.5], axis=0)
    return bounds.reshape(2, *values.shape[1:])


def t_interval(*samples: Floats) -> Floats:
    """Welch's 95% interval for the sum of the samples' means, or Student's for one: [seed], ... -> [2].

    Unlike the bootstrap's, it stays honest with a handful of seeds.
    """
    samples = tuple(map(_defined, samples))
    sizes = np.array([len(sample) for sample in samples])
    if sizes.min() < 2:
        return np.full(2, np.nan)
    variances = np.array([sample.var(ddof=1) for sample in samples]) / sizes
    reach = 0.0
    if total := variances.sum():
        reach = t_critical(1 / ((variances / total) ** 2 / (sizes - 1)).sum()) * np.sqrt(total)
    bounds: Floats = sum(sample.mean() for sample in samples) + np.array([-reach, reach])
    return bounds


def t_critical(freedom: float) -> float:
    """The value that |T| exceeds one time in twenty. With T = √ν·tan θ, θ has a density of cos(θ)^(ν − 1)."""
    edges = np.linspace(0, np.pi / 2, 10_001)
    mass = np.cumsum(np.cos(edges[1:] - edges[1] / 2) ** (freedom - 1))
    return float(np.sqrt(freedom) * np.tan(np.interp(0.95 * mass[-1], mass, edges[1:])))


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
    both = np.stack([np.nan_to_num(curves - threshold), ~np.isnan(curves - threshold)])
    running = np.pad(both.cumsum(-1), [(0, 0), (0, 0), (1, 0)])
    excess, counted = running[..., window:] - running[..., :-window]
    ends = np.arange(window, curves.shape[1] + 1)
    first: Floats = np.where((excess >= 0) & (counted > 0), ends, np.inf).min(axis=1, initial=np.inf)
    return first


def binned(curves: Floats, width: int) -> Floats:
    """The means of consecutive epochs, the last of which may have fewer: [seed, epoch] -> [seed, bin]."""
    padded = np.pad(curves, [(0, 0), (0, -curves.shape[1] % width)], constant_values=np.nan)
    return mean(padded.reshape(len(curves), -1, width), axis=2)


def _defined(values: Floats) -> Floats:
    return values[~np.isnan(values)]
