"""`learner.network=cnn`."""

from torch import nn

from quidpro.plugins.checks import BadPlugin

# A larger picture is halved until its sides are no longer than this.
_LONGEST_SIDE = 10


def cnn(
    shape: tuple[int, ...], outputs: int, hidden: int, layers: int, activation: type[nn.Module]
) -> nn.Module:
    """Convolutions of 3 × 3 with a quarter of `hidden` planes each, and then one dense hidden layer."""
    if len(shape) != 3:
        raise BadPlugin("it needs planes, and this game's observations are a plain list of features")
    planes, rows, columns = shape
    stages: list[nn.Module] = []
    while len(stages) < max(1, layers - 1) or max(rows, columns) > _LONGEST_SIDE:
        stride = 2 if max(rows, columns) > _LONGEST_SIDE else 1
        convolution = nn.Conv2d(planes, planes := max(1, hidden // 4), 3, stride, padding=1)
        stages.append(nn.Sequential(convolution, activation()))
        rows, columns = (rows - 1) // stride + 1, (columns - 1) // stride + 1
    dense = nn.Linear(planes * rows * columns, hidden)
    return nn.Sequential(*stages, nn.Flatten(), dense, activation(), nn.Linear(hidden, outputs))
