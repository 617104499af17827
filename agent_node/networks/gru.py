"""`learner.network=gru`: a perceptron whose last hidden layer is a gated recurrent unit."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch

from agent_node.networks import gru_kernels
from agent_node.networks.batch import Batch
from agent_node.networks.fused import Differentiable, Gradients, first_weights, readable
from agent_node.networks.mlp import Mlp
from agent_node.networks.recurrent import RecurrentStack
from quidpro.arrays import Array, Floats
from quidpro.dice import Dice

GATES = 3


class Gru(RecurrentStack):
    """Computes as `nn.GRUCell` does. All that need not wait for the step before is done at once.

    The encoder ends with the inputs' share of the gates, and `weights` give the state's share.
    """

    def __init__(self, sizes: Sequence[int], dice: Dice, activation: Literal["elu", "relu"] = "elu") -> None:
        super().__init__()
        *before, units, outputs = sizes
        self.encoder = Mlp([*before, GATES * units], dice, activation)
        self.weights = first_weights([(units, GATES * units)], dice)
        self.head = Mlp([units, outputs], dice)

    def forward(self, inputs: torch.Tensor | Batch) -> torch.Tensor:
        if isinstance(inputs, Batch):
            return self._of_rows(inputs, inputs.episodes)
        return self._of_rows(inputs.flatten(1, 2), inputs.shape[2]).view(*inputs.shape[:3], -1)

    def advance(self, steps: Array, state: Floats | None) -> tuple[Floats, Floats]:
        shape = seeds, count, episodes = steps.shape[:3]
        shares = self.encoder.infer(Batch(steps.reshape(seeds, count * episodes, -1))).reshape(*shape, -1)
        if readable(weights := self.weights.detach()):
            states = _FusedPass(weights.numpy(), shares, state).outputs
        else:
            states = _unfused(weights, torch.from_numpy(shares), state).numpy()
        outputs = self.head.infer(Batch(states.reshape(seeds, count * episodes, -1)))
        return outputs.reshape(*shape, -1), states[:, -1]

    @property
    def array(self) -> Floats:
        return self.flatten(self.trained())

    def assign(self, array: Floats) -> None:
        parameters = self.trained()
        pieces = torch.from_numpy(array).split([one.shape[1] for one in parameters], dim=1)
        for parameter, piece in zip(parameters, pieces, strict=True):
            parameter.detach().copy_(piece)

    def flatten(self, tensors: Sequence[torch.Tensor]) -> Floats:
        return torch.cat([one.detach() for one in tensors], dim=1).numpy(force=True)

    def _of_rows(self, rows: torch.Tensor | Batch, episodes: int) -> torch.Tensor:
        shares = self.encoder.forward(rows).unflatten(1, (-1, episodes))
        if readable(self.weights):
            fused = _FusedPass(self.weights.detach().numpy(), shares.detach().numpy())
            states = Differentiable.apply(self.weights, shares, fused, _unfused)
        else:
            states = _unfused(self.weights, shares)
        return self.head.forward(states.flatten(1, 2))


def _unfused(weights: torch.Tensor, shares: torch.Tensor, first: Floats | None = None) -> torch.Tensor:
    """The cell in plain torch, for other devices and for derivatives of a gradient."""
    seeds, _, episodes, width = shares.shape
    layer, states = weights.reshape(seeds, -1, width), []
    state = (torch.zeros(seeds, episodes, width // GATES) if first is None else torch.tensor(first)).to(layer)
    for step in shares.to(layer).unbind(1):
        given, own = step.chunk(GATES, 2), torch.baddbmm(layer[:, -1:], state, layer[:, :-1]).chunk(GATES, 2)
        reset, update = (given[0] + own[0]).sigmoid(), (given[1] + own[1]).sigmoid()
        states.append(state := torch.lerp((given[2] + reset * own[2]).tanh(), state, update))
    return torch.stack(states, dim=1).cpu()


class _FusedPass:
    """From the inputs' shares of the gates to the states, both [seed, step, episode, unit]."""

    def __init__(self, weights: Floats, shares: Floats, first: Floats | None = None) -> None:
        seeds, steps, episodes, width = shares.shape
        units = width // GATES
        first = np.zeros((seeds, episodes, units), np.float32) if first is None else first.copy()
        # The kernels check no bounds.
        for given, due in ((first, (seeds, episodes, units)), (weights, (seeds, (units + 1) * width))):
            if given.shape != due:
                raise ValueError(f"the cell's state or weights are {list(given.shape)}, not {list(due)}")
        self.outputs, candidates = np.empty((2, seeds, steps, episodes, units), np.float32)
        self._pass = weights, first, np.empty(shares.shape, np.float32), candidates, self.outputs
        gru_kernels.forward(*self._pass, np.ascontiguousarray(shares))

    def gradients(self, errors: Floats, of_weights: bool, of_inputs: bool) -> Gradients:
        weights, _, gates, *_ = self._pass
        found = np.zeros_like(weights), np.empty_like(gates)
        gru_kernels.backward(*self._pass, np.require(errors, np.float32, ("C", "W")), *found)
        return found
