"""The default network: a stack of multilayer perceptrons, fused into one operation."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import torch

from agent_node.networks import kernels
from agent_node.networks.batch import Batch, Sparse
from agent_node.networks.stack import ForwardPass, Stack, check_finite
from quidpro.arrays import Floats
from quidpro.dice import Dice


class Layer(NamedTuple):
    """Views of [seed, weight], and where in it the bias begins."""

    matrix: Any
    bias: Any
    bias_at: int


class Mlp(Stack):
    """Has one parameter, [seed, weight], with torch's default initialisation.

    On the CPU its layers run on numpy views of that memory: numpy multiplies a stack matrix by matrix,
    so a seed's result is the same to the bit in any stack, which `torch.baddbmm` does not promise.
    """

    def __init__(self, sizes: Sequence[int], dice: Dice, activation: Literal["elu", "relu"] = "elu") -> None:
        super().__init__()
        self._shapes, self._activation = list(itertools.pairwise(sizes)), activation
        bounds = np.concatenate([np.full((i + 1) * o, i**-0.5, np.float32) for i, o in self._shapes])
        self.weights = torch.nn.Parameter(torch.from_numpy((2 * dice.uniform(len(bounds)) - 1) * bounds))
        self._fused: _Fused | None = None

    def __getstate__(self) -> dict[str, Any]:
        # A copy of a numpy view would be a view no more.
        return {**super().__getstate__(), "_fused": None}  # type: ignore[no-untyped-call]

    def forward(self, inputs: torch.Tensor | Batch) -> torch.Tensor:
        if (fused := self._fuse()) is None:
            return self._unfused(self.weights, inputs)
        outputs: torch.Tensor = _Differentiable.apply(self.weights, inputs, fused, self._unfused)
        return outputs

    @property
    def array(self) -> Floats:
        return fused.array if (fused := self._fuse()) else self.flatten([self.weights])

    def assign(self, array: Floats) -> None:
        if not (self._fused and array is self._fused.array):
            self.weights.detach().copy_(torch.from_numpy(array))

    def infer(self, inputs: Batch) -> Floats:
        return fused.outputs(inputs) if (fused := self._fuse()) else super().infer(inputs)

    def forward_pass(self, inputs: Batch) -> ForwardPass:
        return _FusedPass(fused, inputs) if (fused := self._fuse()) else super().forward_pass(inputs)

    def trained(self) -> list[torch.nn.Parameter]:
        return [self.weights]

    def flatten(self, tensors: Sequence[torch.Tensor]) -> Floats:
        return tensors[0].numpy(force=True)

    def _fuse(self) -> _Fused | None:
        """The layers on whichever memory holds the weights now. None where the kernels cannot read it."""
        # Several times faster than `self.weights`.
        weights: Any = self._parameters["weights"]
        if (fused := self._fused) and fused.address == weights.data_ptr():
            return fused
        readable = weights.is_cpu and weights.dtype == torch.float32 and weights.is_contiguous()
        self._fused = _Fused(weights, self._shapes, self._activation) if readable else None
        return self._fused

    def _unfused(self, weights: torch.Tensor, inputs: torch.Tensor | Batch) -> torch.Tensor:
        """The same function in plain torch, for other devices and for derivatives of a gradient."""
        x = (inputs.tensor() if isinstance(inputs, Batch) else inputs).to(weights.device).to(weights.dtype)
        for depth, layer in enumerate(_split(weights, self._shapes)):
            x = getattr(torch.nn.functional, self._activation)(x) if depth else x
            x = torch.baddbmm(layer.bias, x, layer.matrix)
        return x.cpu()


class _Fused:
    def __init__(self, weights: torch.Tensor, shapes: list[tuple[int, int]], activation: str) -> None:
        self.address, self.array, self.shapes = weights.data_ptr(), weights.detach().numpy(), shapes
        self.layers = _split(self.array, shapes)
        self.activation = {"elu": kernels.ELU, "relu": kernels.RELU}[activation]

    def outputs(self, inputs: Batch, kept: list[list[Floats]] | None = None) -> Floats:
        """Appends each group's hidden layers to `kept`."""
        outputs, last = [], self.layers[-1]
        # The kernels check no bounds.
        if inputs.array.shape[::2] != (due := (len(self.array), self.shapes[0][0])):
            raise ValueError(f"the inputs are {list(inputs.array.shape)}, not [{due[0]}, rows, {due[1]}]")
        for seeds, x in inputs.groups():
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


class _FusedPass:
    def __init__(self, network: _Fused, inputs: Batch) -> None:
        self._network, self._inputs = network, inputs
        self._kept: list[list[Floats]] = []
        self.outputs = network.outputs(inputs, self._kept)

    def weight_gradient(self, errors: Floats) -> Floats:
        gradient: Floats = np.zeros_like(self._network.array)
        of_layers = _split(gradient, self._network.shapes)
        # A product with ones sums the rows several times faster than `sum` does.
        ones = np.ones((1, errors.shape[1]), np.float32)
        for seeds, depth, x, error in self._backwards(check_finite(errors)):
            np.matmul(ones, error, out=of_layers[depth].bias[seeds])
            if isinstance(x, Sparse):
                kernels.sparse_product(*x, gradient[seeds], error, True)
            else:
                np.matmul(x.mT, error, out=of_layers[depth].matrix[seeds])
        return gradient

    def input_gradient(self, errors: Floats) -> Floats:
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
        for (seeds, inputs), hidden in zip(self._inputs.groups(), self._kept, strict=True):
            error = errors[seeds]
            for depth in range(len(hidden), 0, -1):
                yield seeds, depth, hidden[depth - 1], error
                error = _times_transpose(error, layers[depth].matrix[seeds])
                kernels.through_activation(error, hidden[depth - 1], self._network.activation)
            yield seeds, 0, inputs, error


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, weights: torch.Tensor, inputs: torch.Tensor | Batch, fused: _Fused, unfused: Any
    ) -> torch.Tensor:
        ctx.given, ctx.unfused = (weights, inputs), unfused
        ctx.fused_pass = _FusedPass(
            fused, inputs if isinstance(inputs, Batch) else Batch(inputs.numpy(force=True))
        )
        return torch.from_numpy(ctx.fused_pass.outputs)

    @staticmethod
    def backward(ctx: Any, *errors: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        wanted = ctx.needs_input_grad
        if torch.is_grad_enabled():
            # With `create_graph`, the gradient must itself be differentiable.
            sources = list(itertools.compress(ctx.given, wanted))
            found = iter(torch.autograd.grad(ctx.unfused(*ctx.given), sources, errors, create_graph=True))
            return tuple(next(found) if needed else None for needed in wanted)
        ways = ctx.fused_pass.weight_gradient, ctx.fused_pass.input_gradient, None, None
        return tuple(
            torch.from_numpy(way(errors[0].numpy())) if way and needed else None
            for way, needed in zip(ways, wanted, strict=True)
        )


def _split(flat: Floats | torch.Tensor, shapes: list[tuple[int, int]]) -> list[Layer]:
    """The layers of anything that is laid out as the weights are."""
    layers, end = [], 0
    for inputs, outputs in shapes:
        start, end = end, end + (inputs + 1) * outputs
        both = flat[:, start:end].reshape(-1, inputs + 1, outputs)
        layers.append(Layer(both[:, :-1], both[:, -1:], end - outputs))
    return layers


def _times_transpose(error: Floats, matrix: Floats) -> Floats:
    # For a single output, `matmul` would take a slow path around BLAS.
    return error * matrix.mT if matrix.shape[-1] == 1 else error @ matrix.mT
