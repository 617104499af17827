"""The losses of every actor and critic but DCL's. Tensors are [seed, row]."""

import torch
from torch import Tensor


def value_loss(values: Tensor, targets: Tensor) -> Tensor:
    """(G − V)²."""
    return (targets - values).square()


def policy_loss(log_chosen: Tensor, advantages: Tensor) -> Tensor:
    """−A · log π(a)."""
    return -advantages * log_chosen


def clipped_policy_loss(log_ratios: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """−min(ρA, clip(ρ, 1 − ε, 1 + ε)A), where ρ = π(a) / π_before(a)."""
    ratios = log_ratios.exp()
    return -torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages)


def masked_mean(losses: Tensor, counted: Tensor) -> Tensor:
    """[seed]: the mean over the counted rows, or 0 if there are none."""
    return (losses * counted).sum(1) / counted.sum(1).clamp(min=1)
