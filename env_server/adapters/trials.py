"""Plays an environment at random, to find out what it does not declare."""

import itertools
import numbers
import statistics
import time
from collections.abc import Iterator

import numpy as np

from env_server.adapters.env_copy import EnvCopy
from env_server.adapters.scaling import Range, find_ranges, may_be_large
from env_server.games.base import MAX_STEPS
from quidpro.plan import IDLE
from quidpro.plugins.checks import BadPlugin

# A game is played at random until either number is reached.
TRIAL_EPISODES, TRIAL_STEPS = 50, 500
# No trial goes on for longer.
LONGEST_TRIAL = 5000
# Enough steps to show an environment's plain mistakes, and how its episodes begin.
SHORT_TRIAL = 10


def find_length(trial: EnvCopy) -> int:
    """Enough steps for any episode: the environment's time limit, or a generous guess if it shows none."""
    declared = getattr(getattr(trial.env, "unwrapped", trial.env), "max_cycles", None)
    declared = int(declared) if isinstance(declared, numbers.Integral) and declared <= MAX_STEPS else 0
    lengths: list[int] = []
    while len(lengths) < TRIAL_EPISODES and sum(lengths) < TRIAL_STEPS:
        lengths.append(max(play_at_random(trial, len(lengths), max(LONGEST_TRIAL, declared + 1))))
        if not trial.over:
            raise BadPlugin(f"a trial game was not over after {lengths[-1]} steps. Set game.steps to end it")
    longest = max(lengths)
    if declared >= longest:
        return declared
    return longest if min(lengths) == longest else max(4 * longest, 100)


def time_steps(trial: EnvCopy, steps: int) -> float:
    """The seconds that a step usually takes, in a short game."""
    moments = [time.perf_counter() for _ in play_at_random(trial, 0, min(steps, SHORT_TRIAL))]
    return statistics.median_low(end - start for start, end in itertools.pairwise(moments))


def measure_observations(trial: EnvCopy, steps: int) -> list[Range]:
    """The ranges to scale by, from one long episode and the beginnings of many."""
    if not any(map(may_be_large, trial.spaces)):
        return []
    lowest, highest = np.full((2, sum(trial.sizes)), np.nan)
    for seed in range(TRIAL_EPISODES // 2):
        for _ in play_at_random(trial, seed, min(steps, SHORT_TRIAL if seed else TRIAL_STEPS)):
            playing = np.repeat(trial.playing, trial.sizes)
            seen = np.where(playing, np.concatenate(trial.observations), np.nan)
            lowest, highest = np.fmin(lowest, seen), np.fmax(highest, seen)
    return find_ranges(trial.spaces, lowest, highest)


def play_at_random(episode: EnvCopy, seed: int, limit: int) -> Iterator[int]:
    """Yields the number of steps so far, from 0 on."""
    episode.reset(seed)
    yield (steps := 0)
    while steps < limit and not episode.over:
        episode.step([IDLE] * len(episode.names))
        yield (steps := steps + 1)
