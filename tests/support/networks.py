"""Networks as users write them, right and wrong, and games that need them."""

import numpy as np
import torch
from torch import nn

from quidpro import Game, GameSpec, Outcome

HERE = __name__


def plain(shape, outputs):
    return nn.Sequential(nn.Flatten(), nn.LazyLinear(9), nn.Tanh(), nn.Linear(9, outputs))


def normalised(shape, outputs):
    """It has buffers, a frozen layer and random draws."""
    frozen = nn.Linear(np.prod(shape), 9).requires_grad_(False)
    return nn.Sequential(nn.Flatten(), frozen, nn.BatchNorm1d(9), nn.Dropout(0.2), nn.Linear(9, outputs))


def starts_at_zero(shape, outputs):
    module = nn.Sequential(nn.Flatten(), nn.Dropout(), nn.Linear(np.prod(shape), outputs))
    nn.init.zeros_(module[-1].weight)
    return module


class Lstm(nn.Module):
    def __init__(self, shape, outputs):
        super().__init__()
        self.cell, self.head = nn.LSTMCell(np.prod(shape), 5), nn.Linear(5, outputs)

    def forward(self, x, state=None):
        state = self.cell(x.flatten(1), state)
        return self.head(state[0]), state

    def train(self, mode=True):
        """As many do, it forgets to return itself."""
        super().train(mode)


def recurrent_critic(shape, outputs):
    return (Lstm if outputs == 1 else plain)(shape, outputs)


class AcrossRows(nn.Module):
    """Given two axes, torch's GRU takes the rows for the steps of one sequence."""

    def __init__(self, shape, outputs):
        super().__init__()
        self.gru = nn.GRU(int(np.prod(shape)), outputs, batch_first=True)

    def forward(self, x, state=None):
        return self.gru(x.flatten(1), state)


class Gru(AcrossRows):
    def forward(self, x, state=None):
        outputs, state = self.gru(x.flatten(1)[:, None], state)
        return outputs[:, 0], state


class _Linear(nn.Module):
    def __init__(self, shape, outputs):
        super().__init__()
        self.layer = nn.Linear(np.prod(shape), outputs)

    def forward(self, x):
        return self.layer(x.flatten(1))


class Transposed(_Linear):
    def forward(self, x):
        return super().forward(x).T


class Squeezed(_Linear):
    def forward(self, x):
        return self.layer(x.flatten(1)[:, None].squeeze())


class NumpyNoise(_Linear):
    def forward(self, x):
        return super().forward(x) + np.random.random()


class NumpyWeights(_Linear):
    def __init__(self, shape, outputs):
        super().__init__(shape, outputs)
        nn.init.constant_(self.layer.bias, np.random.random())


class Counting(_Linear):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return super().forward(x) * self.calls


class ExtraState(_Linear):
    def get_extra_state(self):
        return {"note": "text"}


class Detached(_Linear):
    def forward(self, x):
        return super().forward(x).detach()


class Forgetful(_Linear):
    def forward(self, x, state):
        return super().forward(x)


class LateNoise(_Linear):
    """It draws unseeded numbers only for whole numbers, which a game gives it and a trial does not."""

    def forward(self, x):
        return super().forward(x) * (np.random.random() if x.equal(x.round()) else 1)


def probabilities(shape, outputs):
    return nn.Sequential(_Linear(shape, outputs), nn.Softmax(dim=1))


def fixed_size(shape, outputs):
    return nn.Sequential(nn.Flatten(), nn.Linear(3, outputs))


_SHARED = nn.LazyLinear(1)


def shared(shape, outputs):
    return nn.Sequential(nn.Flatten(), _SHARED, nn.Linear(1, outputs))


def nothing(shape, outputs):
    return torch.zeros(outputs)


class Cue(Game):
    """Each agent is shown one of two cues at the first step, and earns 1 for naming it at the last."""

    class Settings(Game.Settings):
        steps: int = 5

    def __init__(self, settings, agents):
        super().__init__(settings, agents)
        self.spec = GameSpec(steps=settings.steps, gamma=1, observation_sizes=(2, 2), action_counts=(2, 2))

    def reset(self, dice, episodes):
        self.cues, self.played = dice.integers(2, 2, episodes).swapaxes(0, 1), 0

    def observe(self):
        return (self.cues[..., None] == (0, 1)) & (self.played == 0)

    def step(self, actions):
        self.played += 1
        return Outcome((actions == self.cues) * float(self.played == self.spec.steps))
