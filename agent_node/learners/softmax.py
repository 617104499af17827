"""From logits to a policy. Both are fastest when the choice is not the last axis."""

import numpy as np

from quidpro.arrays import Floats

# The logit of a forbidden action. Infinity would turn the entropy into NaN.
FORBIDDEN = -1e9


def log_softmax(logits: Floats, axis: int = 0) -> Floats:
    shifted = logits - logits.max(axis, keepdims=True)
    logs: Floats = shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
    return logs


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=0))
    policy: Floats = odds / odds.sum(axis=0)
    return policy
