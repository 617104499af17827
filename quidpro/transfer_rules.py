"""Rules of transfer: who pays whom after a step.

A rule takes the step's rewards and who played it, both [agent, ...], and returns what each agent
receives, which is negative for one that pays. An agent that did not play has a reward of 0.
"""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from quidpro.arrays import Bools, Floats, ordered_sum
from quidpro.errors import BadInput
from quidpro.plugins.catalogue import suggest
from quidpro.plugins.checks import BadPlugin, expect_array
from quidpro.plugins.loading import import_plugin

Rule = Callable[[Floats, Bools], Floats]

# The number of an episode without a rule. A run's rules count from 1.
NO_RULE = 0


def compensation(rewards: Floats, playing: Bools) -> Floats:
    """If anyone gained, the gainers make the losers whole, in proportion to their gains."""
    gains, losses = np.maximum(rewards, 0), np.maximum(-rewards, 0)
    gained = ordered_sum(gains)
    shares = gains / np.where(gained > 0, gained, 1)
    transfers: Floats = losses * (gained > 0) - shares * ordered_sum(losses)
    return transfers


def pool(rewards: Floats, playing: Bools, share: float = 1) -> Floats:
    """Everyone puts that share of its reward into a pool, which is divided equally."""
    mean = ordered_sum(rewards) / np.maximum(playing.sum(axis=0), 1)
    transfers: Floats = share * (mean - rewards) * playing
    return transfers


_BUILT_IN: dict[str, Rule] = {"compensation": compensation, "pool": pool}


def find_rule(name: str) -> Rule:
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    if share := re.fullmatch(r"pool-(0\.[0-9]+)", name):
        return functools.partial(pool, share=float(share[1]))
    if ":" not in name:
        raise BadInput(
            f"there is no rule of transfer called {name!r}.{suggest(name, _BUILT_IN)} Choose from "
            "compensation, pool and a share of it such as pool-0.5, or give module:name for your own."
        )
    if not _takes_two_arguments(rule := import_plugin("rule of transfer", name)):
        raise BadInput(f"the rule of transfer {name} is not a function of (rewards, playing)")
    return functools.partial(_checked, f"the rule of transfer {name}", rule)


def _takes_two_arguments(rule: Any) -> bool:
    try:
        inspect.signature(rule).bind(None, None)
    except TypeError:
        return False
    except ValueError:
        # Compiled code may not tell its signature.
        pass
    return True


def _checked(label: str, rule: Rule, rewards: Floats, playing: Bools) -> Floats:
    """A user's rule may move rewards between those who play, and do nothing else."""
    axes = dict(zip(("agent", "seed", "episode"), rewards.shape, strict=True))
    transfers = expect_array(label, rule(rewards.copy(), playing.copy()), axes).astype(float)
    if transfers[~playing].any():
        raise BadPlugin(f"{label} returned a transfer for an agent that did not play the step")
    sums, scale = transfers.sum(axis=0), (abs(transfers) + abs(rewards)).sum(axis=0)
    if (unbalanced := abs(sums) > 1e-6 * scale).any():
        raise BadPlugin(f"{label} returned transfers that sum to {sums[unbalanced][0]:g}, and not to 0")
    return transfers
