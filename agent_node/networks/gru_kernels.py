"""The passes of a gated recurrent unit through whole episodes, each compiled into one call.

`weights` is [seed, weight], a matrix and then a bias, and `first` is the state before the first step. Other
arrays are [seed, step, episode, unit]. `gates` and `shares` have three times the units: the reset gate, the
update gate, and a share of the candidate. That is the state's share in `gates`, and the inputs' in `shares`.
Each innermost loop touches only a few arrays, since one that touches many is not vectorised.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from agent_node.networks import mlp_kernels, products, vectors
from agent_node.networks.mlp_kernels import BLOCK, elu
from agent_node.networks.products import add_outer, add_rows, product, transpose
from agent_node.networks.vectors import matrix_at
from quidpro.arrays import Floats
from quidpro.compiled import kernel

_f = np.float32
_STEPS = "f4[:, :, :, ::1]"
# What both passes take first: from `weights` to `states`.
_PASS = f"f4[:, ::1], f4[:, :, ::1], {_STEPS}, {_STEPS}, {_STEPS}"


def _kernel[Kernel: Callable[..., Any]](signature: str) -> Callable[[Kernel], Kernel]:
    return kernel(signature, mlp_kernels, products, vectors)


@_kernel("f4(f4)")
def _tanh(x: np.float32) -> np.float32:
    less_one = elu(_f(-2) * abs(x))
    tanh: np.float32 = np.copysign(less_one / (less_one + _f(2)), x)
    return tanh


@_kernel(f"void({_PASS}, {_STEPS})")
def forward(
    weights: Floats, first: Floats, gates: Floats, candidates: Floats, states: Floats, shares: Floats
) -> None:
    """Fills `gates`, `candidates` and `states`."""
    seeds, steps, episodes, units = states.shape
    width = 3 * units
    for seed in range(seeds):
        layer = matrix_at(weights, seed * weights.shape[1], units + 1, width)
        before = matrix_at(first, seed * episodes * units, episodes, units)
        for row in range(seed * steps * episodes, (seed + 1) * steps * episodes, episodes):
            own = matrix_at(gates, row * width, episodes, width)
            product(before, layer, matrix_at(layer, units * width, 1, width), own)
            candidate = matrix_at(candidates, row * units, episodes, units)
            state = matrix_at(states, row * units, episodes, units)
            for episode in range(episodes):
                gate = matrix_at(own, episode * width, 3, units)
                share = matrix_at(shares, (row + episode) * width, 3, units)
                for kind in range(2):
                    for at in range(units):
                        gate[kind, at] = _f(0.5) + _f(0.5) * _tanh(
                            _f(0.5) * (gate[kind, at] + share[kind, at])
                        )
                for at in range(units):
                    candidate[episode, at] = _tanh(share[2, at] + gate[0, at] * gate[2, at])
                for at in range(units):
                    new = candidate[episode, at]
                    state[episode, at] = new + gate[1, at] * (before[episode, at] - new)
            before = state


@_kernel(f"void({_PASS}, {_STEPS}, f4[:, ::1], {_STEPS})")
def backward(
    weights: Floats,
    first: Floats,
    gates: Floats,
    candidates: Floats,
    states: Floats,
    errors: Floats,
    of_weights: Floats,
    of_shares: Floats,
) -> None:
    """From the states' gradient, adds to that `of_weights` and fills that `of_shares`."""
    seeds, steps, episodes, units = states.shape
    width, rows = 3 * units, steps * episodes
    transposed, of_gates = np.empty((width, units), np.float32), np.empty((rows, width), np.float32)
    of_state = np.empty((episodes, units), np.float32)
    for seed in range(seeds):
        transpose(matrix_at(weights, seed * weights.shape[1], units, width), transposed)
        start = matrix_at(first, seed * episodes * units, episodes, units)
        of_state.fill(0)
        for step_row in range(rows - episodes, -1, -episodes):
            row = seed * rows + step_row
            before = matrix_at(states, (row - episodes) * units, episodes, units) if step_row else start
            candidate = matrix_at(candidates, row * units, episodes, units)
            error = matrix_at(errors, row * units, episodes, units)
            for episode in range(episodes):
                gate = matrix_at(gates, (row + episode) * width, 3, units)
                of_share = matrix_at(of_shares, (row + episode) * width, 3, units)
                of_gate = matrix_at(of_gates, (step_row + episode) * width, 3, units)
                for at in range(units):
                    of_state[episode, at] += error[episode, at]
                for at in range(units):
                    taken = of_state[episode, at] * (_f(1) - gate[1, at])
                    of_share[2, at] = taken * (_f(1) - candidate[episode, at] * candidate[episode, at])
                for at in range(units):
                    of_state[episode, at] *= gate[1, at]
                for at in range(units):
                    change = before[episode, at] - candidate[episode, at]
                    of_share[1, at] = of_gate[1, at] = of_state[episode, at] * change * (_f(1) - gate[1, at])
                for at in range(units):
                    of_gate[2, at] = of_share[2, at] * gate[0, at]
                for at in range(units):
                    of_share[0, at] = of_gate[0, at] = of_gate[2, at] * gate[2, at] * (_f(1) - gate[0, at])
            product(matrix_at(of_gates, step_row * width, episodes, width), transposed, of_state, of_state)
        gradient = matrix_at(of_weights, seed * weights.shape[1], units + 1, width)
        add_rows(of_gates, gradient)
        add_outer(start[:rows], of_gates[:episodes], gradient)
        for row in range(episodes, rows, BLOCK):
            block = of_gates[row : row + BLOCK]
            add_outer(
                matrix_at(states, (seed * rows + row - episodes) * units, len(block), units), block, gradient
            )
