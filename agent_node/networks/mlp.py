"""The default network: a stack of multilayer perceptrons, fused into one operation."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import torch

from agent_node.networks import mlp_kernels
from agent_node.networks.batch import Batch
from agent_node.networks.fused import Differentiable, Gradients, first_weights, readable
from agent_node.networks.stack import ForwardPass, Stack, check_finite
from quidpro.arrays import Floats
from quidpro.dice import Dice

# What a kernel is given in place of an array that it need not fill.
_NO_UNITS, _NO_WEIGHTS, _NO_INPUTS = (np.empty((0,) * axes, np.float32) for axes in (1, 2, 3))


class Mlp(Stack):
    """Has one parameter, [seed, weight], with torch's default initialisation.

    On the CPU, compiled passes read that memory and multiply seed by seed,
    so a seed's result is the same to the bit in any stack, which `torch.baddbmm` does not promise.
    """

    def __init__(self, sizes: Sequence[int], dice: Dice, activation: Literal["elu", "relu"] = "elu") -> None:
        super().__init__()
        self._shapes, self._activation = list(itertools.pairwise(sizes)), activation
        self.weights = first_weights(self._shapes, dice)
        self._fused: _Fused | None = None

    def __getstate__(self) -> dict[str, Any]:
        # A copy of a numpy view would be a view no more.
        return {**super().__getstate__(), "_fused": None}  # type: ignore[no-untyped-call]

    def forward(self, inputs: torch.Tensor | Batch) -> torch.Tensor:
        if (fused := self._fuse()) is None:
            return self._unfused(self.weights, inputs)
        fused_pass = _FusedPass(
            fused, inputs if isinstance(inputs, Batch) else Batch(inputs.numpy(force=True))
        )
        outputs: torch.Tensor = Differentiable.apply(self.weights, inputs, fused_pass, self._unfused)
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

    def directional_derivative(self, inputs: Batch, direction: Floats) -> tuple[Floats, Floats]:
        """The outputs, and their slopes as the weights move in a direction, [seed, weight]."""
        if (fused := self._fuse()) is None:
            raise NotImplementedError("directional_derivative() needs float32 weights on the CPU")
        forward = _FusedPass(fused, inputs)
        return forward.outputs, forward.slopes(direction)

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
        self._fused = _Fused(weights, self._shapes, self._activation) if readable(weights) else None
        return self._fused

    def _unfused(self, weights: torch.Tensor, inputs: torch.Tensor | Batch) -> torch.Tensor:
        """The same function in plain torch, for other devices and for derivatives of a gradient."""
        x = (inputs.tensor() if isinstance(inputs, Batch) else inputs).to(weights.device).to(weights.dtype)
        layers = weights.split([(inputs + 1) * units for inputs, units in self._shapes], dim=1)
        for depth, (layer, (_, units)) in enumerate(zip(layers, self._shapes, strict=True)):
            x = getattr(torch.nn.functional, self._activation)(x) if depth else x
            both = layer.reshape(len(layer), -1, units)
            x = torch.baddbmm(both[:, -1:], x, both[:, :-1])
        return x.cpu()


class _Fused:
    def __init__(self, weights: torch.Tensor, shapes: list[tuple[int, int]], activation: str) -> None:
        self.address, self.array = weights.data_ptr(), weights.detach().numpy()
        self.sizes = [shapes[0][0], *(units for _, units in shapes)]
        sizes, code = np.array(self.sizes), {"elu": mlp_kernels.ELU, "relu": mlp_kernels.RELU}[activation]
        # What every kernel takes first.
        self.network = self.array, sizes, code, mlp_kernels.spare_for(self.array, sizes)

    def outputs(self, inputs: Batch, kept: Floats = _NO_UNITS) -> Floats:
        seeds, rows, size = inputs.array.shape
        # The kernels check no bounds.
        if (seeds, size) != (due := (len(self.array), self.sizes[0])):
            raise ValueError(f"the inputs are {[seeds, rows, size]}, not [{due[0]}, rows, {due[1]}]")
        outputs = np.empty((seeds, rows, self.sizes[-1]), np.float32)
        mlp_kernels.forward(*self.network, *inputs.split(), kept, outputs)
        return outputs


class _FusedPass:
    def __init__(self, fused: _Fused, inputs: Batch) -> None:
        self._fused, self._inputs = fused, inputs
        self._kept = mlp_kernels.aligned(math.prod(inputs.array.shape[:2]) * sum(fused.sizes[1:-1]))
        self.outputs = fused.outputs(inputs, self._kept)

    def weight_gradient(self, errors: Floats) -> Floats:
        gradient = np.zeros(self._fused.array.shape, np.float32)
        self._backward(check_finite(errors), gradient, _NO_INPUTS)
        return gradient

    def input_gradient(self, errors: Floats) -> Floats:
        gradient = np.empty(self._inputs.array.shape, np.float32)
        self._backward(errors, _NO_WEIGHTS, gradient)
        return gradient

    def gradients(self, errors: Floats, of_weights: bool, of_inputs: bool) -> Gradients:
        return (
            self.weight_gradient(errors) if of_weights else None,
            self.input_gradient(errors) if of_inputs else None,
        )

    def slopes(self, direction: Floats) -> Floats:
        if direction.shape != self._fused.array.shape:
            raise ValueError(f"the direction is {list(direction.shape)}, not {list(self._fused.array.shape)}")
        direction, slopes = np.require(direction, np.float32, ("C", "W")), np.empty_like(self.outputs)
        mlp_kernels.along(*self._fused.network, *self._inputs.split(), self._kept, direction, slopes)
        return slopes

    def _backward(self, errors: Floats, of_weights: Floats, of_inputs: Floats) -> None:
        if errors.shape != self.outputs.shape:
            raise ValueError(f"the errors are {list(errors.shape)}, not {list(self.outputs.shape)}")
        errors = np.require(errors, np.float32, ("C", "W"))
        mlp_kernels.backward(
            *self._fused.network, *self._inputs.split(), self._kept, errors, of_weights, of_inputs
        )
