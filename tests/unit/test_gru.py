"""The compiled recurrent network, against torch's own cell."""

import numpy as np
import pytest
import torch

from agent_node.networks.batch import Batch
from agent_node.networks.gru import Gru
from agent_node.networks.mlp import Mlp
from quidpro.dice import Dice

SEEDS = range(2)


def with_torchs_cell(gru, seed, steps):
    """One seed's outputs for [step, episode, input], and differentiable by the stack's own weights."""
    units = gru.head._shapes[0][0]
    layer = gru.weights[seed].view(units + 1, -1)
    shares = gru.encoder._unfused(gru.encoder.weights, steps.flatten(0, 1).expand(len(SEEDS), -1, -1))[seed]
    state, states = torch.zeros(steps.shape[1], units), []
    for step in shares.unflatten(0, steps.shape[:2]):
        states.append(
            state := torch.gru_cell(step, state, torch.eye(3 * units), layer[:-1].T, None, layer[-1])
        )
    outputs = gru.head._unfused(gru.head.weights, torch.cat(states).expand(len(SEEDS), -1, -1))[seed]
    return outputs.unflatten(0, steps.shape[:2])


@pytest.mark.parametrize("sizes", [(40, 1, 2), (3, 5, 5, 1), (40, 64, 64, 4), (7, 17, 17, 17, 3)])
@pytest.mark.parametrize(("steps", "episodes"), [(1, 1), (4, 7), (45, 6)])
@pytest.mark.parametrize("scale", [1, 4])
def test_outputs_and_gradients_are_those_of_torchs_cell(sizes, steps, episodes, scale):
    gru = Gru(sizes, Dice(SEEDS, "net"))
    gru.encoder.assign(gru.encoder.array * scale)
    boards = (Dice(SEEDS, "inputs").uniform(steps, episodes, sizes[0]) < 0.3).astype(np.uint8)
    inputs = torch.from_numpy(boards).float().requires_grad_()
    expected = torch.stack([with_torchs_cell(gru, seed, inputs[seed]) for seed in SEEDS])
    from_bytes = gru(Batch(boards.reshape(len(SEEDS), -1, sizes[0]), episodes)).view(expected.shape)
    for outputs, sources in ((gru(inputs), [inputs, *gru.trained()]), (from_bytes, gru.trained())):
        torch.testing.assert_close(outputs, expected, rtol=1e-4, atol=1e-5)
        torch.testing.assert_close(
            torch.autograd.grad(outputs.sin().sum(), sources),
            torch.autograd.grad(expected.sin().sum(), sources, retain_graph=True),
            rtol=1e-3,
            atol=1e-5 * steps * scale,
        )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_steps_in_parts_are_those_of_whole_episodes_with_and_without_the_kernels(dtype):
    gru, steps = Gru((3, 5, 5, 2), Dice(SEEDS, "net")), Dice(SEEDS, "inputs").normal(6, 4, 3)
    whole = gru(torch.from_numpy(steps)).detach()
    gru, state, parts = gru.to(dtype), None, []
    for part in np.split(steps, [1, 4], axis=1):
        outputs, state = gru.advance(part, state)
        parts.append(outputs)
    np.testing.assert_allclose(np.concatenate(parts, axis=1), whole, atol=1e-6)


def test_the_state_of_other_episodes_never_reaches_the_kernels():
    gru, steps = Gru((3, 5, 2), Dice(SEEDS, "net")), Dice(SEEDS, "inputs").normal(1, 4, 3)
    _, state = gru.advance(steps[:, :, :3], None)
    with pytest.raises(ValueError, match=r"not \[2, 4, 5\]"):
        gru.advance(steps, state)


@pytest.mark.parametrize("kind", [Mlp, Gru])
def test_a_gradient_that_can_be_differentiated_counts_each_use_of_the_weights_once(kind):
    network, steps = kind((3, 5, 3), Dice(SEEDS, "net")), Dice(SEEDS, "inputs").normal(4, 2, 3)
    inputs = torch.from_numpy(steps if kind is Gru else steps[:, 0])
    plain, differentiable = (
        torch.autograd.grad(network(network(inputs)).sum(), network.trained(), create_graph=create)
        for create in (False, True)
    )
    torch.testing.assert_close(differentiable, plain, rtol=1e-4, atol=1e-5)


def test_no_steps_give_no_gradient():
    gru = Gru((3, 64, 2), Dice(SEEDS, "net"))
    assert not gru.gradient(gru(Batch(np.zeros((len(SEEDS), 0, 3), np.float32), 4)).sum()).any()
