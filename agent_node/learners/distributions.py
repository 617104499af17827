"""A policy's outputs, [seed, row, output], as a distribution over actions."""

import functools
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from agent_node.learners.softmax import FORBIDDEN
from agent_node.rollout import Rollout
from agent_node.seat import Seat
from quidpro.arrays import Array, Bools, Floats, Ints

# A Gaussian's first spread is e^−0.5, which covers actions from −1 to 1. The bounds keep its density finite.
_FIRST_LOG_SPREAD, _LOG_SPREADS = -0.5, (-5, 1)


def categorical(logits: Tensor, actions: Ints, allowed: Bools | None = None) -> tuple[Tensor, Tensor]:
    """The log-probability of each action, and the entropy there. Both are [seed, row]."""
    if allowed is not None:
        logits = logits.masked_fill(torch.from_numpy(~allowed), FORBIDDEN)
    # Torch's softmax is several times faster over a short axis that is not the last.
    log_policy = logits.mT.log_softmax(dim=1)
    entropy = -functools.reduce(torch.add, (log_policy.exp() * log_policy).unbind(1))
    return log_policy.gather(1, torch.from_numpy(actions).long()[:, None])[:, 0], entropy


def gaussian(outputs: Tensor, actions: Floats) -> tuple[Tensor, Tensor]:
    """The same for continuous actions, [seed, row, dimension]."""
    means, log_spreads = gaussian_parameters(outputs)
    distances = (torch.from_numpy(actions) - means) * (-log_spreads).exp()
    log_norms = log_spreads + math.log(2 * math.pi) / 2
    log_densities, entropies = -distances.square() / 2 - log_norms, log_norms + 0.5
    return functools.reduce(torch.add, log_densities.unbind(-1)), functools.reduce(
        torch.add, entropies.unbind(-1)
    )


def gaussian_parameters(outputs: Tensor | Array) -> tuple[Any, Any]:
    """Each dimension's mean and the logarithm of its spread, from twice as many outputs."""
    size = outputs.shape[-1] // 2
    return outputs[..., :size], (outputs[..., size:] + _FIRST_LOG_SPREAD).clip(*_LOG_SPREADS)


class GaussianSampler:
    """As `Sampler`, for continuous actions."""

    def __init__(self, seat: Seat, rollout: Rollout, dimensions: int) -> None:
        steps, _, episodes = rollout.active.shape
        self._noise = seat.dice("actions", rollout.epoch).normal(steps, episodes, dimensions)

    def sample(self, step: int, outputs: Floats) -> Floats:
        """[seed, episode, dimension], not yet clipped, so that the update sees what was drawn."""
        means, log_spreads = gaussian_parameters(outputs)
        actions: Floats = means + np.exp(log_spreads) * self._noise[:, step]
        return actions
