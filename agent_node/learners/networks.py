"""A stack of independent multilayer perceptrons, one for each seed."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from agent_node.learners.activations import ACTIVATIONS, ActivationName
from agent_node.learners.sparse_rows import SparseRows
from quidpro.arrays import Array, Floats
from quidpro.dice import Dice

# Rows that go through all layers together, so that their activations stay in the core's cache.
_CACHED_ROWS = 2048
# From this size on, bytes are taken to be the planes of a board, and so mostly zeros.
_SPARSE_ROWS, _SPARSE_FEATURES = 512, 32

# Some seeds, with their inputs: one seed's sparse rows, or [seed, row, feature].
Group = tuple[slice, SparseRows | Floats]
# The outputs of a group's hidden layers.
Hidden = list[Floats]


class Batch:
    """Inputs [seed, row, feature], laid out once for any number of passes."""

    def __init__(self, inputs: Array) -> None:
        seeds, rows, features = inputs.shape
        self.groups: list[Group]
        if inputs.dtype == np.uint8 and rows >= _SPARSE_ROWS and features >= _SPARSE_FEATURES:
            self.groups = [(slice(seed, seed + 1), SparseRows(inputs[seed])) for seed in range(seeds)]
        else:
            dense, size = np.ascontiguousarray(inputs, np.float32), max(1, _CACHED_ROWS // rows)
            self.groups = [(slice(at, at + size), dense[at : at + size]) for at in range(0, seeds, size)]


class Mlp(torch.nn.Module):
    """Maps [seed, row, input] to [seed, row, output], with torch's default initialisation.

    To torch this is one differentiable operation on one parameter, [seed, weight]. Inside, the
    layers run on numpy views of that memory: numpy multiplies a stack matrix by matrix, so a
    seed's result is the same to the bit in any stack, which `torch.baddbmm` does not promise.
    """

    def __init__(self, sizes: Sequence[int], dice: Dice, activation: ActivationName = "elu") -> None:
        super().__init__()
        self._activation = ACTIVATIONS[activation]
        self._shapes = list(itertools.pairwise(sizes))
        bounds = np.concatenate([np.full((i + 1) * o, i**-0.5, np.float32) for i, o in self._shapes])
        self.weights = torch.nn.Parameter(torch.from_numpy((2 * dice.uniform(len(bounds)) - 1) * bounds))
        self.array: Floats = self.weights.detach().numpy()
        self._layers = self._split(self.array)

    def forward(self, inputs: torch.Tensor | Batch) -> torch.Tensor:
        outputs: torch.Tensor = _Differentiable.apply(inputs, self.weights, self)  # type: ignore[no-untyped-call]
        return outputs

    def infer(self, inputs: Array | Batch, kept: list[Hidden] | None = None) -> Floats:
        """The outputs, without autograd. Appends to `kept` what `backpropagate` needs."""
        outputs, groups = [], (inputs if isinstance(inputs, Batch) else Batch(inputs)).groups
        for seeds, x in groups:
            layers = self._layers if len(groups) == 1 else [(w[seeds], b[seeds]) for w, b in self._layers]
            hidden: Hidden = []
            for weight, bias in layers:
                if hidden:
                    self._activation.apply(hidden[-1])
                x = x.times(weight[0])[None] if isinstance(x, SparseRows) else x @ weight
                x += bias
                hidden.append(x)
            outputs.append(hidden.pop())
            if kept is not None:
                kept.append(hidden)
        return outputs[0] if len(outputs) == 1 else np.concatenate(outputs)

    def backpropagate(
        self, batch: Batch, kept: list[Hidden], errors: Floats, to_inputs: bool
    ) -> tuple[Floats | None, Floats]:
        """The gradients of the inputs, if wanted, and of the weights, given that of the outputs."""
        gradient, of_inputs = np.empty_like(self.array), []
        of_layers = self._split(gradient)
        # A product with ones sums the rows several times faster than `sum` does.
        ones = np.ones((1, errors.shape[1]), np.float32)
        for (seeds, inputs), hidden in zip(batch.groups, kept, strict=True):
            error = errors[seeds]
            for depth in reversed(range(len(self._layers))):
                x, (of_weight, of_bias) = hidden[depth - 1] if depth else inputs, of_layers[depth]
                np.matmul(ones, error, out=of_bias[seeds])
                of_weight[seeds] = x.transposed_times(error[0]) if isinstance(x, SparseRows) else x.mT @ error
                if depth or to_inputs:
                    error = _times_transpose(error, self._layers[depth][0][seeds])
                if depth:
                    self._activation.backpropagate(error, hidden[depth - 1])
            of_inputs.append(error)
        return np.concatenate(of_inputs) if to_inputs else None, gradient

    def _split(self, flat: Floats) -> list[tuple[Floats, Floats]]:
        """Views of [seed, weight] as each layer's matrix and bias."""
        layers, start = [], 0
        for inputs, outputs in self._shapes:
            matrix = flat[:, start : (start := start + (inputs + 1) * outputs)].reshape(
                -1, inputs + 1, outputs
            )
            layers.append((matrix[:, :-1], matrix[:, -1:]))
        return layers


def _times_transpose(error: Floats, weight: Floats) -> Floats:
    if weight.shape[-1] == 1:
        # For a single output, `matmul` would take a slow path around BLAS.
        return (torch.from_numpy(error) * torch.from_numpy(weight.mT)).numpy()
    return error @ weight.mT


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: torch.Tensor | Batch, weights: torch.Tensor, mlp: Mlp) -> torch.Tensor:
        ctx.mlp, ctx.kept = mlp, []
        ctx.batch = inputs if isinstance(inputs, Batch) else Batch(inputs.detach().numpy())
        return torch.from_numpy(mlp.infer(ctx.batch, ctx.kept))

    @staticmethod
    def backward(ctx: Any, *errors: torch.Tensor) -> tuple[torch.Tensor | None, torch.Tensor, None]:
        error, to_inputs = errors[0].contiguous().numpy(), ctx.needs_input_grad[0]
        of_inputs, of_weights = ctx.mlp.backpropagate(ctx.batch, ctx.kept, error, to_inputs)
        return None if of_inputs is None else torch.from_numpy(of_inputs), torch.from_numpy(of_weights), None
