"""Gradient steps for a critic and a softmax policy, worked out by hand: autograd would double their cost.

Arrays are [seed, row].
"""

import numpy as np

from agent_node.learners.batch import Batch
from agent_node.learners.networks import ForwardPass, Mlp
from agent_node.learners.softmax import FORBIDDEN, log_softmax
from quidpro.arrays import Bools, Floats, Ints


class ValuePass(ForwardPass):
    @property
    def values(self) -> Floats:
        return self.outputs[..., 0]

    def gradient(self, targets: Floats, shares: Floats) -> Floats:
        """That of the loss Σ share · (V − target)²."""
        return self.weight_gradient((2 * shares * (self.values - targets))[..., None])


class PolicyPass(ForwardPass):
    """How likely a policy finds the actions that were taken. `allowed` is [seed, row, action]."""

    def __init__(self, actor: Mlp, inputs: Batch, actions: Ints, allowed: Bools | None = None) -> None:
        super().__init__(actor, inputs)
        logits = self.outputs if allowed is None else np.where(allowed, self.outputs, FORBIDDEN)
        # With the action first, each reduction is a few operations on long arrays.
        logits = np.ascontiguousarray(logits.mT)
        self._log_policy = log_softmax(logits, axis=1)
        self._policy = np.exp(self._log_policy)
        self._taken = actions[:, None] == np.arange(logits.shape[1])[:, None]
        self.log_chosen: Floats = (self._log_policy * self._taken).sum(axis=1)
        self.entropy: Floats = -(self._policy * self._log_policy).sum(axis=1)

    def gradient(self, advantages: Floats, entropy_weight: float, shares: Floats) -> Floats:
        """That of the loss −Σ share · (advantage · log π + entropy_weight · entropy)."""
        of_choice = advantages[:, None] * (self._policy - self._taken)
        of_entropy = entropy_weight * self._policy * (self._log_policy + self.entropy[:, None])
        return self.weight_gradient((shares[:, None] * (of_choice + of_entropy)).mT)


def shares_of(counted: Bools) -> Floats:
    """Weights that turn a sum into the mean of the counted rows, or into 0 if there are none."""
    shares: Floats = (counted / np.maximum(counted.sum(axis=1, keepdims=True), 1)).astype(np.float32)
    return shares


def mean_of(values: Floats, shares: Floats) -> Floats:
    means: Floats = (values * shares).sum(axis=1)
    return means


def standardised(values: Floats, shares: Floats) -> Floats:
    """Each seed's values with mean 0 and variance 1 under the shares."""
    centred = values - mean_of(values, shares)[:, None]
    # The floor keeps rounding errors small where every episode went the same way.
    scaled: Floats = centred / (np.sqrt(mean_of(np.square(centred), shares))[:, None] + 1e-4)
    return scaled
