"""A stack of independent multilayer perceptrons, one for each seed."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
import torch

from quidpro.arrays import Array, Floats
from quidpro.dice import Dice

# Rows that go through all layers together, so that their activations stay in the core's cache.
_CACHED_ROWS = 2048

Activation = Literal["elu", "relu"]
# A layer's input, and the slope of the activation that produced it.
Trace = list[tuple[Floats, Array | None]]


class Mlp(torch.nn.Module):
    """Maps [seed, row, input] to [seed, row, output], with torch's default initialisation.

    To torch this is one differentiable operation on one parameter, [seed, weight]. Inside, the
    layers run on numpy views of that memory: numpy multiplies a stack matrix by matrix, so a
    seed's result is the same to the bit in any stack, which `torch.baddbmm` does not promise.
    """

    def __init__(self, sizes: Sequence[int], dice: Dice, activation: Activation = "elu") -> None:
        super().__init__()
        self.activation = activation
        self._shapes = list(itertools.pairwise(sizes))
        bounds = np.concatenate([np.full((i + 1) * o, i**-0.5, np.float32) for i, o in self._shapes])
        self.weights = torch.nn.Parameter(torch.from_numpy((2 * dice.uniform(len(bounds)) - 1) * bounds))
        self.array: Floats = self.weights.detach().numpy()
        self._layers = self._split(self.array)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs: torch.Tensor = _Differentiable.apply(inputs, self.weights, self)  # type: ignore[no-untyped-call]
        return outputs

    def infer(self, inputs: Array, traces: list[Trace] | None = None) -> Floats:
        """The outputs, without autograd. Appends to `traces` what `backpropagate` needs."""
        outputs = []
        for seeds in _groups(inputs):
            x: Floats = inputs[seeds].astype(np.float32, copy=False)
            trace: Trace = [(x, None)]
            for weight, bias in self._layers[:-1]:
                x = x @ weight[seeds]
                x += bias[seeds]
                trace.append((x, self._activate(x)))
            weight, bias = self._layers[-1]
            outputs.append(x @ weight[seeds] + bias[seeds])
            if traces is not None:
                traces.append(trace)
        return outputs[0] if len(outputs) == 1 else np.concatenate(outputs)

    def backpropagate(
        self, traces: list[Trace], errors: Floats, to_inputs: bool
    ) -> tuple[Floats | None, Floats]:
        """The gradients of the inputs, if wanted, and of the weights, given that of the outputs."""
        gradient, of_inputs = np.empty_like(self.array), []
        # A product with ones sums the rows several times faster than `sum` does.
        ones = np.ones((1, errors.shape[1]), np.float32)
        layers = list(zip(self._layers, self._split(gradient), strict=True))
        for seeds, trace in zip(_groups(errors), traces, strict=True):
            error = errors[seeds]
            for ((weight, _), (of_weight, of_bias)), (x, slope) in zip(
                layers[::-1], trace[::-1], strict=True
            ):
                np.matmul(x.mT, error, out=of_weight[seeds])
                np.matmul(ones, error, out=of_bias[seeds])
                if slope is not None:
                    error = _times_transpose(error, weight[seeds])
                    error *= slope
                elif to_inputs:
                    of_inputs.append(_times_transpose(error, weight[seeds]))
        return np.concatenate(of_inputs) if to_inputs else None, gradient

    def _activate(self, x: Floats) -> Array:
        """Applies the activation in place, and returns its slope."""
        if self.activation == "relu":
            np.maximum(x, 0, out=x)
            return x > 0
        slope: Floats = np.minimum(x, 0)
        np.exp(slope, out=slope)
        np.maximum(x, slope - 1, out=x)
        return slope

    def _split(self, flat: Floats) -> list[tuple[Floats, Floats]]:
        """Views of [seed, weight] as each layer's matrix and bias."""
        ends = list(itertools.accumulate((i + 1) * o for i, o in self._shapes))
        blocks = zip(np.split(flat, ends[:-1], axis=1), self._shapes, strict=True)
        matrices = [block.reshape(len(flat), i + 1, o) for block, (i, o) in blocks]
        return [(matrix[:, :-1], matrix[:, -1:]) for matrix in matrices]


def _groups(rows: Array) -> Iterator[slice]:
    size = max(1, _CACHED_ROWS // rows.shape[1])
    return (slice(first, first + size) for first in range(0, len(rows), size))


def _times_transpose(error: Floats, weight: Floats) -> Floats:
    # For a single output, `matmul` would take a slow path around BLAS.
    product: Floats = error * weight.mT if weight.shape[-1] == 1 else error @ weight.mT
    return product


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: torch.Tensor, weights: torch.Tensor, mlp: Mlp) -> torch.Tensor:
        ctx.mlp, ctx.traces = mlp, []
        return torch.from_numpy(mlp.infer(inputs.detach().contiguous().numpy(), ctx.traces))

    @staticmethod
    def backward(ctx: Any, *errors: torch.Tensor) -> tuple[torch.Tensor | None, torch.Tensor, None]:
        error = errors[0].contiguous().numpy()
        of_inputs, of_weights = ctx.mlp.backpropagate(ctx.traces, error, ctx.needs_input_grad[0])
        return None if of_inputs is None else torch.from_numpy(of_inputs), torch.from_numpy(of_weights), None
