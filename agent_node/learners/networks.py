"""A stack of independent multilayer perceptrons, one for each seed."""

import itertools
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import torch

from agent_node.learners import kernels
from quidpro.arrays import Array, Floats, Ints
from quidpro.dice import Dice

# Rows that go through all layers together, so that their activations stay in the core's cache.
_CACHED_ROWS = 2048
# From this many features on, bytes are taken to be the planes of a board, and so mostly zeros.
_SPARSE_FEATURES = 32

# The outputs of a group's hidden layers.
Hidden = list[Floats]


class Sparse(NamedTuple):
    """Bytes [seed, row, feature], with the places of those that are not zero. Products skip the rest."""

    dense: Array
    bounds: Ints
    features: Ints


class Batch:
    """Inputs [seed, row, feature], laid out in groups of seeds once for any number of passes."""

    def __init__(self, inputs: Array) -> None:
        size = max(1, _CACHED_ROWS // inputs.shape[1])
        self.groups = [
            (slice(at, at + size), _laid_out(inputs[at : at + size])) for at in range(0, len(inputs), size)
        ]


def _laid_out(inputs: Array) -> Sparse | Floats:
    seeds, rows, size = inputs.shape
    if size < _SPARSE_FEATURES or inputs.dtype != np.uint8:
        return np.ascontiguousarray(inputs, np.float32)
    bounds, features = (
        np.empty((seeds, rows + 1), np.uint32),
        np.empty(np.count_nonzero(inputs) + 1, np.uint32),
    )
    sparse = Sparse(np.ascontiguousarray(inputs), bounds, features)
    kernels.find_entries(*sparse)
    return sparse


class Mlp(torch.nn.Module):
    """Maps [seed, row, input] to [seed, row, output], with torch's default initialisation.

    To torch this is one differentiable operation on one parameter, [seed, weight]. Inside, the
    layers run on numpy views of that memory: numpy multiplies a stack matrix by matrix, so a
    seed's result is the same to the bit in any stack, which `torch.baddbmm` does not promise.
    """

    def __init__(self, sizes: Sequence[int], dice: Dice, activation: Literal["elu", "relu"] = "elu") -> None:
        super().__init__()
        self._activation = {"elu": kernels.ELU, "relu": kernels.RELU}[activation]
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
        outputs, last = [], self._layers[-1]
        for seeds, x in (inputs if isinstance(inputs, Batch) else Batch(inputs)).groups:
            weights, hidden = self.array[seeds], []
            for layer in self._layers:
                if isinstance(x, Sparse):
                    product = np.zeros((*x.dense.shape[:2], layer.matrix.shape[2]), np.float32)
                    kernels.sparse_product(*x, weights, product, False)
                else:
                    product = x @ layer.matrix[seeds]
                activation = kernels.LINEAR if layer is last else self._activation
                kernels.activate(product, weights, layer.bias_at, activation)
                hidden.append(x := product)
            outputs.append(hidden.pop())
            if kept is not None:
                kept.append(hidden)
        return outputs[0] if len(outputs) == 1 else np.concatenate(outputs)

    def backpropagate(
        self, batch: Batch, kept: list[Hidden], errors: Floats, to_inputs: bool
    ) -> tuple[Floats | None, Floats]:
        """The gradients of the inputs, if wanted, and of the weights, given that of the outputs."""
        gradient, of_inputs = np.zeros_like(self.array), []
        of_layers = self._split(gradient)
        # A product with ones sums the rows several times faster than `sum` does.
        ones = np.ones((1, errors.shape[1]), np.float32)
        for (seeds, inputs), hidden in zip(batch.groups, kept, strict=True):
            error = errors[seeds]
            for depth in reversed(range(len(self._layers))):
                x = hidden[depth - 1] if depth else inputs
                np.matmul(ones, error, out=of_layers[depth].bias[seeds])
                if isinstance(x, Sparse):
                    kernels.sparse_product(*x, gradient[seeds], error, True)
                else:
                    np.matmul(x.mT, error, out=of_layers[depth].matrix[seeds])
                if depth or to_inputs:
                    error = _times_transpose(error, self._layers[depth].matrix[seeds])
                if depth:
                    kernels.through_activation(error, hidden[depth - 1], self._activation)
            if to_inputs:
                of_inputs.append(error)
        return np.concatenate(of_inputs) if to_inputs else None, gradient

    def _split(self, flat: Floats) -> list["_Layer"]:
        layers, end = [], 0
        for inputs, outputs in self._shapes:
            start, end = end, end + (inputs + 1) * outputs
            both = flat[:, start:end].reshape(-1, inputs + 1, outputs)
            layers.append(_Layer(both[:, :-1], both[:, -1:], end - outputs))
        return layers


class _Layer(NamedTuple):
    """Views of [seed, weight], and where in it the bias begins."""

    matrix: Floats
    bias: Floats
    bias_at: int


def _times_transpose(error: Floats, matrix: Floats) -> Floats:
    # For a single output, `matmul` would take a slow path around BLAS.
    return error * matrix.mT if matrix.shape[-1] == 1 else error @ matrix.mT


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
