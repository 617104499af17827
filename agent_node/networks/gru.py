"""`learner.network=gru`."""

import itertools
import math

import torch
from torch import nn


class Gru(nn.Module):
    """A perceptron whose last hidden layer is a gated recurrent unit."""

    def __init__(
        self, shape: tuple[int, ...], outputs: int, hidden: int, layers: int, activation: type[nn.Module]
    ) -> None:
        super().__init__()
        sizes = [math.prod(shape), *[hidden] * (layers - 1)]
        dense = (part for size in itertools.pairwise(sizes) for part in (nn.Linear(*size), activation()))
        self.encoder = nn.Sequential(nn.Flatten(), *dense)
        self.cell, self.head = nn.GRUCell(sizes[-1], hidden), nn.Linear(hidden, outputs)

    def forward(self, x: torch.Tensor, state: torch.Tensor | None) -> tuple[torch.Tensor, torch.Tensor]:
        following = self.cell(self.encoder(x), state)
        return self.head(following), following
