"""The stacked networks and their optimiser, against torch's own."""

import itertools
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from agent_node.learners.adam import Adam
from agent_node.learners.sampling import _best
from agent_node.networks.batch import Batch
from agent_node.networks.mlp import Mlp
from quidpro.dice import Dice

SEEDS = range(3)


def torch_twin(mlp, seed, sizes, activation):
    """A plain torch network with one seed's weights, and a function that reads them back flat."""
    flat, layers = mlp.weights.detach()[seed], []
    for inputs, outputs in itertools.pairwise(sizes):
        matrix, flat = flat.split([(inputs + 1) * outputs, len(flat) - (inputs + 1) * outputs])
        matrix, linear = matrix.view(inputs + 1, outputs), torch.nn.Linear(inputs, outputs)
        linear.load_state_dict({"weight": matrix[:-1].T, "bias": matrix[-1]})
        layers += [linear, {"elu": torch.nn.ELU, "relu": torch.nn.ReLU}[activation]()]

    def read():
        return torch.cat([p.flatten() for layer in layers[::2] for p in (layer.weight.mT, layer.bias)])

    return torch.nn.Sequential(*layers[:-1]), read


def boards(rows, features):
    draws = np.random.default_rng(0).integers(40, size=(len(SEEDS), rows, features))
    return np.where(draws < 3, draws, 0).astype(np.uint8)


@pytest.mark.parametrize("activation", ["elu", "relu"])
@pytest.mark.parametrize("sizes", [(40, 7, 5, 3), (40, 16, 1), (40, 2)])
@pytest.mark.parametrize("rows", [1, 9, 1100])
def test_outputs_and_gradients_are_torchs(activation, sizes, rows):
    mlp, inputs = Mlp(sizes, Dice(SEEDS, "net"), activation), boards(rows, sizes[0])
    dense, forward = torch.from_numpy(inputs).float(), mlp.forward_pass(Batch(inputs))
    (of_inputs,) = torch.autograd.grad(mlp(dense.requires_grad_()).sin().sum(), dense)
    assert np.allclose(forward.input_gradient(np.cos(forward.outputs)), of_inputs, atol=1e-6)
    of_weights, from_bytes = (
        torch.autograd.grad(mlp(Batch(given)).sin().sum(), mlp.weights)[0]
        for given in (dense.detach().numpy(), inputs)
    )
    close = {"rtol": 1e-4, "atol": 1e-5 * rows}
    for seed in SEEDS:
        twin, _ = torch_twin(mlp, seed, sizes, activation)
        own = dense[seed].detach().requires_grad_()
        twin(own).sin().sum().backward()
        expected = torch.cat(
            [g.flatten() for layer in twin[::2] for g in (layer.weight.grad.T, layer.bias.grad)]
        )
        np.testing.assert_allclose(mlp.infer(Batch(inputs))[seed], twin(own).detach(), atol=1e-5)
        torch.testing.assert_close(of_inputs[seed], own.grad, **close)
        torch.testing.assert_close(of_weights[seed], expected, **close)
        torch.testing.assert_close(from_bytes[seed], expected, **close)


@pytest.mark.parametrize(
    "sizes",
    [
        (31, 1, 2),
        (32, 15, 1),
        (63, 16, 16),
        (64, 17, 9),
        (64, 17, 17),
        (65, 32, 2),
        (65, 32, 8),
        (40, 33, 15),
        (128, 3),
        (129, 150, 130),
    ],
)
@pytest.mark.parametrize("rows", [0, 4, 5, 6, 120, 121])
def test_the_passes_hold_on_either_side_of_a_whole_vector_and_a_whole_block(sizes, rows):
    mlp, inputs = Mlp(sizes, Dice(SEEDS, "net")), boards(rows, sizes[0])
    # A row's neighbours in memory must not leak into it.
    inputs[..., [0, -1]] = 1
    forward, direction = mlp.forward_pass(Batch(inputs)), Dice(SEEDS, "way").uniform(mlp.array.shape[1])
    errors, dense = np.cos(forward.outputs), torch.from_numpy(inputs).float().requires_grad_()
    outputs = mlp._unfused(mlp.weights, dense)
    of_weights, of_inputs = torch.autograd.grad(outputs, (mlp.weights, dense), torch.from_numpy(errors))
    for found, expected in (
        (mlp.infer(Batch(inputs)), outputs.detach()),
        (forward.weight_gradient(errors), of_weights),
        (forward.input_gradient(errors), of_inputs),
        ((forward.slopes(direction) * errors).sum(), (of_weights.numpy() * direction).sum()),
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("sizes", [(40, 64, 64, 4), (40, 150, 150, 1), (3, 5, 2)])
@pytest.mark.parametrize("rows", [1, 10, 333, 1100])
def test_a_seed_gets_the_same_bits_alone_as_in_a_stack(sizes, rows):
    def run(seeds, inputs):
        mlp = Mlp(sizes, Dice(seeds, "net"))
        outputs = mlp(Batch(inputs))
        return outputs.detach(), torch.autograd.grad(outputs.square().sum(), mlp.weights)[0]

    inputs = boards(rows, sizes[0])
    stacked = run(SEEDS, inputs)
    for seed in SEEDS:
        for alone, among_others in zip(run([seed], inputs[seed : seed + 1]), stacked, strict=True):
            assert torch.equal(alone[0], among_others[seed])


def test_elu_is_exact_to_float32_from_far_below_zero():
    mlp = Mlp((1, 1, 1), Dice([0], "net"))
    mlp.array[:] = 1, 0, 1, 0
    x = np.linspace(-100, 3, 100_001, dtype=np.float32)
    np.testing.assert_allclose(
        mlp.infer(Batch(x[None, :, None])).ravel(), np.where(x < 0, np.expm1(x), x), atol=5e-7
    )


@pytest.mark.parametrize("shape", [(3, 2, 41), (4, 2, 40)])
def test_inputs_of_another_shape_never_reach_the_kernels(shape):
    with pytest.raises(ValueError, match=r"not \[3, rows, 40\]"):
        Mlp((40, 2), Dice(SEEDS, "net")).infer(Batch(np.ones(shape, np.uint8)))


def test_bytes_straight_from_a_frame_can_be_inputs():
    mlp, inputs = Mlp((40, 2), Dice(SEEDS, "net")), boards(2, 40)
    assert np.array_equal(
        mlp.infer(Batch(np.frombuffer(inputs.tobytes(), np.uint8).reshape(inputs.shape))),
        mlp.infer(Batch(inputs)),
    )


def test_a_kernel_whose_cache_was_cut_short_still_runs(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("from quidpro.compiled import kernel\nprint(kernel('i8(i8)')(lambda x: 2 * x)(21))")

    def run():
        cached = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return int(subprocess.check_output([sys.executable, script], env=cached))

    assert run() == 42
    (code,) = tmp_path.rglob("*.nbc")
    code.write_bytes(b"")
    assert run() == 42


def test_weights_start_as_torchs_do():
    matrix = Mlp((100, 64), Dice(SEEDS, "net")).array
    assert 0.099 < np.abs(matrix).max() <= 0.1
    assert matrix.std() == pytest.approx(0.1 / 3**0.5, rel=0.02)


def test_adam_is_torchs_with_each_seed_clipped_apart():
    sizes, scales = (4, 6, 2), torch.tensor([0.01, 1, 100])
    mlp, inputs = Mlp(sizes, Dice(SEEDS, "net")), torch.from_numpy(Dice(SEEDS, "inputs").uniform(5, 4))
    twins, adam = [torch_twin(mlp, seed, sizes, "elu") for seed in SEEDS], Adam(mlp, max_norm=1)
    for _ in range(5):
        adam.minimise(scales * mlp(Batch(inputs.numpy())).square().sum(dim=(1, 2)), lr=0.01)
    for seed, (twin, read) in enumerate(twins):
        optimiser = torch.optim.Adam(twin.parameters(), lr=0.01)
        for _ in range(5):
            optimiser.zero_grad()
            (scales[seed] * twin(inputs[seed]).square().sum()).backward()
            torch.nn.utils.clip_grad_norm_(twin.parameters(), 1)
            optimiser.step()
        torch.testing.assert_close(mlp.weights[seed], read(), rtol=1e-4, atol=1e-5)


def test_a_loss_that_is_not_finite_is_refused_before_it_moves_a_weight():
    mlp = Mlp((2, 1), Dice(SEEDS, "net"))
    before = mlp.array.copy()
    with pytest.raises(FloatingPointError, match="not finite"):
        Adam(mlp).minimise(mlp(Batch(np.ones((3, 1, 2)))).sum(dim=(1, 2)) / 0, lr=0.1)
    assert np.array_equal(mlp.array, before)


def test_a_diverged_policy_still_draws_an_allowed_action():
    logits, actions = np.float32([[[-np.inf, np.nan, -np.inf]]]), np.empty((1, 1), np.int32)
    _best(logits, np.zeros_like(logits), actions)
    assert actions.item() == 1
