"""A stack of independent multilayer perceptrons, one for each seed."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import torch

from agent_node.learners import kernels
from agent_node.learners.batch import Batch, Sparse
from quidpro.arrays import Array, Floats
from quidpro.dice import Dice


class Layer(NamedTuple):
    """Views of [seed, weight], and where in it the bias begins."""

    matrix: Floats
    bias: Floats
    bias_at: int


class Mlp(torch.nn.Module):
    """Maps [seed, row, input] to [seed, row, output], with torch's default initialisation.

    To torch this is one differentiable operation on one parameter, [seed, weight]. Inside, the
    layers run on numpy views of that memory: numpy multiplies a stack matrix by matrix, so a
    seed's result is the same to the bit in any stack, which `torch.baddbmm` does not promise.
    """

    def __init__(self, sizes: Sequence[int], dice: Dice, activation: Literal["elu", "relu"] = "elu") -> None:
        super().__init__()
        self.activation = {"elu": kernels.ELU, "relu": kernels.RELU}[activation]
        self._shapes = list(itertools.pairwise(sizes))
        bounds = np.concatenate([np.full((i + 1) * o, i**-0.5, np.float32) for i, o in self._shapes])
        self.weights = torch.nn.Parameter(torch.from_numpy((2 * dice.uniform(len(bounds)) - 1) * bounds))
        self.array: Floats = self.weights.detach().numpy()
        self.layers = self.split(self.array)

    def forward(self, inputs: Batch) -> torch.Tensor:
        outputs: torch.Tensor = _Differentiable.apply(self.weights, ForwardPass(self, inputs))  # type: ignore[no-untyped-call]
        return outputs

    def infer(self, inputs: Array | Batch, kept: list[list[Floats]] | None = None) -> Floats:
        """The outputs, without autograd. Appends each group's hidden layers to `kept`."""
        batch, outputs, last = inputs if isinstance(inputs, Batch) else Batch(inputs), [], self.layers[-1]
        # The kernels check no bounds.
        if batch.shape[::2] != (due := (len(self.array), self._shapes[0][0])):
            raise ValueError(f"the inputs are {list(batch.shape)}, not [{due[0]}, rows, {due[1]}]")
        for seeds, x in batch.groups:
            weights, hidden = self.array[seeds], []
            for layer in self.layers:
                if isinstance(x, Sparse):
                    product = np.zeros((*x.dense.shape[:2], layer.matrix.shape[2]), np.float32)
                    kernels.sparse_product(*x, weights, product, False)
                else:
                    product = x @ layer.matrix[seeds]
                kernels.activate(
                    product, weights, layer.bias_at, kernels.LINEAR if layer is last else self.activation
                )
                hidden.append(x := product)
            outputs.append(hidden.pop())
            if kept is not None:
                kept.append(hidden)
        return outputs[0] if len(outputs) == 1 else np.concatenate(outputs)

    def split(self, flat: Floats) -> list[Layer]:
        """The layers of anything that is laid out as the weights are."""
        layers, end = [], 0
        for inputs, outputs in self._shapes:
            start, end = end, end + (inputs + 1) * outputs
            both = flat[:, start:end].reshape(-1, inputs + 1, outputs)
            layers.append(Layer(both[:, :-1], both[:, -1:], end - outputs))
        return layers


class ForwardPass:
    """A network's outputs, with what it takes to differentiate them until its weights change.

    `errors` is the gradient of the outputs.
    """

    def __init__(self, network: Mlp, inputs: Batch) -> None:
        self._network, self._inputs = network, inputs
        self._kept: list[list[Floats]] = []
        self.outputs = network.infer(inputs, self._kept)

    def weight_gradient(self, errors: Floats) -> Floats:
        """[seed, weight]."""
        if not np.isfinite(errors).all():
            raise FloatingPointError("the gradient is not finite")
        gradient = np.zeros_like(self._network.array)
        of_layers = self._network.split(gradient)
        # A product with ones sums the rows several times faster than `sum` does.
        ones = np.ones((1, errors.shape[1]), np.float32)
        for seeds, depth, x, error in self._backwards(errors):
            np.matmul(ones, error, out=of_layers[depth].bias[seeds])
            if isinstance(x, Sparse):
                kernels.sparse_product(*x, gradient[seeds], error, True)
            else:
                np.matmul(x.mT, error, out=of_layers[depth].matrix[seeds])
        return gradient

    def input_gradient(self, errors: Floats) -> Floats:
        """[seed, row, input]."""
        first = self._network.layers[0].matrix
        return np.concatenate(
            [
                _times_transpose(error, first[seeds])
                for seeds, depth, _, error in self._backwards(errors)
                if not depth
            ]
        )

    def _backwards(self, errors: Floats) -> Iterator[tuple[slice, int, Sparse | Floats, Floats]]:
        """For each group and layer, from the last: the layer's inputs, and the gradient of its product."""
        layers, errors = self._network.layers, np.ascontiguousarray(errors, np.float32)
        for (seeds, inputs), hidden in zip(self._inputs.groups, self._kept, strict=True):
            error = errors[seeds]
            for depth in range(len(hidden), 0, -1):
                yield seeds, depth, hidden[depth - 1], error
                error = _times_transpose(error, layers[depth].matrix[seeds])
                kernels.through_activation(error, hidden[depth - 1], self._network.activation)
            yield seeds, 0, inputs, error


def _times_transpose(error: Floats, matrix: Floats) -> Floats:
    # For a single output, `matmul` would take a slow path around BLAS.
    return error * matrix.mT if matrix.shape[-1] == 1 else error @ matrix.mT


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weights: torch.Tensor, forward: ForwardPass) -> torch.Tensor:
        ctx.forward_pass = forward
        return torch.from_numpy(forward.outputs)

    @staticmethod
    def backward(ctx: Any, *errors: torch.Tensor) -> tuple[torch.Tensor, None]:
        return torch.from_numpy(ctx.forward_pass.weight_gradient(errors[0].numpy())), None
