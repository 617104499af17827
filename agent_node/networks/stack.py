"""What a learner needs of its networks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch

from agent_node.networks.batch import Batch
from quidpro.arrays import Floats, State


class ForwardPass(Protocol):
    """A network's outputs, and the way back from `errors`, their gradient, until its weights change."""

    outputs: Floats

    def weight_gradient(self, errors: Floats) -> Floats:
        """[seed, weight]."""

    def input_gradient(self, errors: Floats) -> Floats:
        """[seed, row, input]."""


class Stack(torch.nn.Module, ABC):
    """Independent networks, one for each seed, from [seed, row, input] to [seed, row, output].

    The outputs are on the CPU, wherever the weights are.
    """

    # Whether it computes otherwise after `train()`, as dropout and batch normalisation do.
    has_training_mode = False

    @abstractmethod
    def forward(self, inputs: torch.Tensor | Batch) -> torch.Tensor: ...

    @property
    @abstractmethod
    def array(self) -> Floats:
        """The weights that are trained, as [seed, weight]. Hand any change to `assign`."""

    @abstractmethod
    def assign(self, array: Floats) -> None: ...

    def begin(self, epoch: int) -> None:
        """An epoch is about to start."""

    def begin_update(self, epoch: int) -> None:
        """The epoch's episodes are over."""

    def infer(self, inputs: Batch) -> Floats:
        """The outputs, without autograd."""
        with torch.no_grad():
            outputs: Floats = self.forward(inputs).numpy()
        return outputs

    def forward_pass(self, inputs: Batch) -> ForwardPass:
        """For a learner that works out the gradient of the outputs by itself."""
        return _AutogradPass(self, inputs)

    def gradient(self, loss: torch.Tensor, retain_graph: bool = False) -> Floats:
        """That of a number, laid out as `array` is."""
        gradients = torch.autograd.grad(
            loss, self.trained(), retain_graph=retain_graph, materialize_grads=True
        )
        return self.flatten(gradients)

    def trained(self) -> list[torch.nn.Parameter]:
        return [parameter for parameter in self.parameters() if parameter.requires_grad]

    @abstractmethod
    def flatten(self, tensors: Sequence[torch.Tensor]) -> Floats:
        """[seed, weight], from a tensor for each trained parameter."""

    def untrained_state(self) -> State:
        """What a checkpoint needs beside `array`."""
        return {}

    def restore_untrained(self, state: State) -> None:
        """Takes back what `untrained_state` returned."""


class _AutogradPass:
    def __init__(self, network: Stack, inputs: Batch) -> None:
        self._network, self._inputs = network, inputs.tensor().float().requires_grad_()
        self._outputs = network(self._inputs)
        self.outputs: Floats = self._outputs.detach().numpy()

    def weight_gradient(self, errors: Floats) -> Floats:
        return self._network.gradient(self._loss(errors), retain_graph=True)

    def input_gradient(self, errors: Floats) -> Floats:
        (gradient,) = torch.autograd.grad(self._loss(errors), self._inputs, retain_graph=True)
        return gradient.numpy()

    def _loss(self, errors: Floats) -> torch.Tensor:
        loss: torch.Tensor = (self._outputs * torch.from_numpy(check_finite(errors))).sum()
        return loss


def check_finite(errors: Floats) -> Floats:
    if not np.isfinite(errors).all():
        raise FloatingPointError("the gradient is not finite")
    return errors
