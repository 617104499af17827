"""What the networks with compiled passes share: their memory, and their place in autograd."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
import torch

from quidpro.arrays import Floats
from quidpro.dice import Dice

# Of the weights and of the inputs.
type Gradients = tuple[Floats | None, Floats | None]


class FusedPass(Protocol):
    outputs: Floats

    def gradients(self, errors: Floats, of_weights: bool, of_inputs: bool) -> Gradients:
        """At least those that are asked for, given that of the outputs."""


def first_weights(shapes: Sequence[tuple[int, int]], dice: Dice) -> torch.nn.Parameter:
    """[seed, weight]: a matrix and then a bias for each (inputs, units), drawn as torch draws them."""
    bounds = np.concatenate([np.full((i + 1) * o, i**-0.5, np.float32) for i, o in shapes])
    return torch.nn.Parameter(torch.from_numpy((2 * dice.uniform(len(bounds)) - 1) * bounds).clone())


def readable(weights: torch.Tensor) -> bool:
    """Whether kernels can read them where they are."""
    return weights.is_cpu and weights.dtype == torch.float32 and weights.is_contiguous()


class Differentiable(torch.autograd.Function):
    """The outputs of a compiled pass, for autograd. `unfused` is the same function in plain torch."""

    @staticmethod
    def forward(
        ctx: Any,
        weights: torch.Tensor,
        inputs: Any,
        fused: FusedPass,
        unfused: Callable[[torch.Tensor, Any], torch.Tensor],
    ) -> torch.Tensor:
        ctx.given, ctx.fused, ctx.unfused = (weights, inputs), fused, unfused
        return torch.from_numpy(fused.outputs)

    @staticmethod
    def backward(ctx: Any, *errors: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        wanted = ctx.needs_input_grad
        if torch.is_grad_enabled():
            # With `create_graph`, the gradient must itself be differentiable. It stops at these views,
            # or it would go on through inputs that came from the same weights, and count that path twice.
            given = [
                one.view_as(one) if needed else one for one, needed in zip(ctx.given, wanted, strict=False)
            ]
            sources = list(itertools.compress(given, wanted))
            found = iter(torch.autograd.grad(ctx.unfused(*given), sources, errors, create_graph=True))
            return tuple(next(found) if needed else None for needed in wanted)
        gradients = *ctx.fused.gradients(errors[0].numpy(), *wanted[:2]), None, None
        return tuple(
            torch.from_numpy(gradient) if needed else None
            for gradient, needed in zip(gradients, wanted, strict=True)
        )
