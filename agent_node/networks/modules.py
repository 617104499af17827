"""Ordinary torch modules as a stack.

Each seed has a module of its own, which is called by itself. Its results therefore do not depend on the
other seeds, and on the CPU this is no slower than `torch.vmap`, which many layers do not support.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from agent_node.networks.batch import Batch
from agent_node.networks.blueprint import Blueprint, seeded
from agent_node.networks.recurrent import RecurrentStack
from agent_node.networks.stack import Stack
from quidpro.arrays import Array, Floats, Ints, State
from quidpro.dice import Dice

# Up to these sizes, torch's plain convolution takes less time than setting up that of oneDNN.
_FEW_ROWS, _FEW_NUMBERS = 15, 20_000


class Planes(nn.Module):
    """Lays [..., feature] out as [..., plane, row, column], given the feature at each place."""

    def __init__(self, features: Ints | None) -> None:
        super().__init__()
        self._shape, index = (-1,) if features is None else features.shape, None
        if features is not None and not np.array_equal(features.ravel(), np.arange(features.size)):
            index = torch.tensor(features.ravel())
        self.register_buffer("index", index, persistent=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        index = self._buffers["index"]
        return (x if index is None else x.index_select(-1, index)).reshape(*x.shape[:-1], *self._shape)


class ModuleStack(Stack):
    def __init__(self, blueprint: Blueprint, planes: Ints | None, dice: Callable[[int], Dice]) -> None:
        """`dice` gives the random streams: n for epoch n, −n for its update, and 0 for the first weights."""
        super().__init__()
        self.has_training_mode = blueprint.has_training_mode
        self._outputs, self._draws, self._dice_of = blueprint.outputs, blueprint.draws, dice
        self.planes = Planes(planes)
        self.copies = nn.ModuleList(map(blueprint.build, dice(0).integers(2**63).tolist()))
        self.begin(0)
        self.eval()

    def begin(self, epoch: int) -> None:
        self._device = next(self.parameters()).device
        self._dice = self._dice_of(epoch) if self._draws else None

    def begin_update(self, epoch: int) -> None:
        # Acting goes on until every seed's episodes are over, so what it has drawn depends on the others.
        self._dice = self._dice_of(-epoch) if self._draws else None

    def forward(self, inputs: torch.Tensor | Batch) -> torch.Tensor:
        needed = inputs.needed if isinstance(inputs, Batch) else None
        outputs = []
        for seed, (module, x) in enumerate(zip(self.copies, self._laid_out(inputs), strict=True)):
            if needed is None or needed[seed].all():
                outputs.append(self._call(seed, module, x))
            else:
                rows = torch.from_numpy(np.flatnonzero(needed[seed])).to(self._device)
                blank = torch.zeros(len(x), self._outputs, device=self._device)
                outputs.append(
                    blank.index_copy(0, rows, self._call(seed, module, x[rows])) if len(rows) else blank
                )
        return torch.stack(outputs).cpu()

    def infer(self, inputs: Batch) -> Floats:
        (_, rows, features), usual = inputs.array.shape, torch.backends.mkldnn.enabled
        torch.backends.mkldnn.enabled = usual and (rows > _FEW_ROWS or rows * features > _FEW_NUMBERS)
        try:
            return super().infer(inputs)
        finally:
            torch.backends.mkldnn.enabled = usual

    @property
    def array(self) -> Floats:
        return self.flatten(self.trained())

    def assign(self, array: Floats) -> None:
        parameters = self.trained()
        pieces = torch.from_numpy(array).to(self._device).ravel().split([one.numel() for one in parameters])
        for parameter, piece in zip(parameters, pieces, strict=True):
            parameter.detach().copy_(piece.view(parameter.shape))

    def flatten(self, tensors: Sequence[torch.Tensor]) -> Floats:
        return (
            torch.cat([one.detach().ravel() for one in tensors]).view(len(self.copies), -1).numpy(force=True)
        )

    def untrained_state(self) -> State:
        by_seed = list(map(_untrained, self.copies))
        return {name: np.stack([own[name].numpy(force=True) for own in by_seed]) for name in by_seed[0]}

    def restore_untrained(self, state: State) -> None:
        for seed, module in enumerate(self.copies):
            for name, tensor in _untrained(module).items():
                tensor.detach().copy_(torch.tensor(state[name][seed]))

    def _laid_out(self, inputs: torch.Tensor | Batch) -> tuple[torch.Tensor, ...]:
        """Each seed's inputs, in their own shape."""
        rows = inputs.tensor() if isinstance(inputs, Batch) else inputs
        return self.planes.forward(rows.to(self._device)).unbind()

    def _call(self, seed: int, module: nn.Module, x: torch.Tensor, *state: Any) -> Any:
        # Rounding may depend on the alignment in memory, which a copy makes the same for every seed.
        x = x.to(torch.float32, copy=True)
        if self._dice is None:
            return module(x, *state)
        with seeded(int(self._dice.generators[seed].integers(2**63)), self._device):
            return module(x, *state)


class RecurrentModuleStack(ModuleStack, RecurrentStack):
    def forward(self, inputs: torch.Tensor | Batch) -> torch.Tensor:
        if not isinstance(inputs, Batch):
            return self._unroll(inputs, [None] * len(self.copies))
        steps = inputs.tensor().unflatten(1, (-1, inputs.episodes))
        needed = (
            None if inputs.needed is None else np.asarray(inputs.needed.reshape(steps.shape[:3]).any(axis=2))
        )
        return self._unroll(steps, [None] * len(self.copies), needed).flatten(1, 2)

    def advance(self, steps: Array, state: Any) -> tuple[Floats, Any]:
        states = state or [None] * len(self.copies)
        with torch.no_grad():
            return self._unroll(torch.from_numpy(steps), states).numpy(), states

    def _unroll(self, inputs: torch.Tensor, states: list[Any], needed: Array | None = None) -> torch.Tensor:
        """Goes on from each seed's state, which it replaces. It stops after the last step that is needed."""
        outputs, blank = [], torch.zeros(inputs.shape[2], self._outputs, device=self._device)
        for seed, (module, steps) in enumerate(zip(self.copies, self._laid_out(inputs), strict=True)):
            count = len(steps) if needed is None else len(np.trim_zeros(needed[seed], "b"))
            for x in steps[:count].unbind():
                output, states[seed] = self._call(seed, module, x, states[seed])
                outputs.append(output)
            outputs += [blank] * (len(steps) - count)
        return torch.stack(outputs).view(*inputs.shape[:3], -1).cpu()


def _untrained(module: nn.Module) -> dict[str, torch.Tensor]:
    frozen = {name: one for name, one in module.named_parameters() if not one.requires_grad}
    return frozen | dict(module.named_buffers())
