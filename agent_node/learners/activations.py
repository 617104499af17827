"""Nonlinearities on [seed, row, unit] that work in place, and give a seed the same bits in any stack."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import torch

from quidpro.arrays import Floats

ActivationName = Literal["elu", "relu"]

# As arrays, which numpy takes faster than numbers.
_ZERO, _ONE, _LOG2_E = (np.array(value, np.float32) for value in (0, 1, math.log2(math.e)))
# Torch rounds differently in the remainder of a vectorised loop, so its input never has one.
_WIDEST_LOOP = 64
# From this many rows a seed, torch's faster exponential repays its slower call.
_MANY_ROWS = 64


class Activation(NamedTuple):
    apply: Callable[[Floats], None]
    # Turns the gradient of its outputs, the first argument, into that of its inputs.
    backpropagate: Callable[[Floats, Floats], None]


def _elu(x: Floats) -> None:
    """Twice as fast as torch's own, which spends its time on the last bit of eˣ − 1."""
    if x.shape[1] < _MANY_ROWS:
        curve = np.minimum(x, _ZERO)
        np.exp(curve, out=curve)
    else:
        padded = np.empty(-(-x.size // _WIDEST_LOOP) * _WIDEST_LOOP, np.float32)
        curve = np.multiply(x, _LOG2_E, out=padded[: x.size].reshape(x.shape))
        torch.from_numpy(padded).clamp_max_(0).exp2_()
    curve -= _ONE
    np.maximum(x, curve, out=x)


def _elu_backward(error: Floats, outputs: Floats) -> None:
    slope = outputs + _ONE
    torch.from_numpy(slope).clamp_max_(1)
    error *= slope


def _relu(x: Floats) -> None:
    np.maximum(x, _ZERO, out=x)


def _relu_backward(error: Floats, outputs: Floats) -> None:
    error *= outputs > _ZERO


ACTIVATIONS: dict[ActivationName, Activation] = {
    "elu": Activation(_elu, _elu_backward),
    "relu": Activation(_relu, _relu_backward),
}
