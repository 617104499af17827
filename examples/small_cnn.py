"""A network of your own: `quidpro run agents=4 learner.network=small_cnn:network`, in this folder."""

from torch import nn


def network(shape, outputs):
    planes, rows, columns = shape
    return nn.Sequential(
        nn.Conv2d(planes, 16, 3, padding=1),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(16 * rows * columns, 64),
        nn.ReLU(),
        nn.Linear(64, outputs),
    )
