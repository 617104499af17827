"""Runs networks on an epoch's distinct inputs only. In a small game, 512 decisions hold a dozen."""

import functools

import numpy as np

from agent_node.dcl.action_plans import ActionPlans
from agent_node.learners.softmax import FORBIDDEN
from agent_node.networks.batch import Batch
from agent_node.networks.stack import Stack
from quidpro.arrays import Array, Bools, Floats, Ints
from quidpro.dice import Dice


def hash_keys(digits: Array) -> Array:
    """A key for each [...] of small integers [digit, ...]. Two keys collide once in about 2⁵⁶ pairs."""
    keys: Array = np.einsum("d,d...->...", _multipliers(len(digits)), digits.astype(np.int64))
    return keys


@functools.cache
def _multipliers(count: int) -> Ints:
    multipliers: Ints = Dice([0], "fingerprints", count).integers(2**63, count)[0]
    return multipliers


class DistinctInputs:
    """States, [seed, row], with or without terms, [agent, step, ..., seed, row].

    Distinct inputs are [seed, distinct]. A seed that has fewer than another repeats its first.
    """

    def __init__(self, state_keys: Array, plans: ActionPlans, terms: Ints | None = None) -> None:
        seeds, rows = state_keys.shape
        keys = state_keys
        if terms is not None:
            # An odd factor keeps a state's key apart from that of terms with as many digits.
            keys = 0x2545F4914F6CDD1D * keys + hash_keys(terms.reshape(-1, *terms.shape[2:]))
        self._seed = seed = np.arange(seeds)[:, None]
        by_seed = keys.reshape(-1, seeds, rows).swapaxes(0, 1).reshape(seeds, -1)
        order = by_seed.argsort(axis=1)
        flat_order = order + seed * order.shape[1]
        ordered = by_seed.take(flat_order)
        places = np.zeros_like(order)
        np.cumsum(ordered[:, 1:] != ordered[:, :-1], axis=1, out=places[:, 1:])
        self._shape = seeds, int(places[:, -1].max()) + 1
        places += seed * self._shape[1]

        index, examples = np.empty(order.size, int), np.zeros(seeds * self._shape[1], int)
        index[flat_order], examples[places] = places, order
        self._index = np.ascontiguousarray(index.reshape(seeds, -1, rows).swapaxes(0, 1)).reshape(keys.shape)
        variant, self._row = np.divmod(examples.reshape(self._shape), rows)
        self._features = np.zeros((*self._shape, 0), np.float32)
        if terms is not None:
            variants = terms.reshape(*terms.shape[:2], -1, seeds, rows)
            self._features = plans.features(variants[:, :, variant, seed, self._row])
        self._view: Array | None = None

    def batch(self, view: Array) -> Batch:
        """[seed, distinct, input]: a view, [seed, row, feature], and the terms."""
        if view is not self._view:
            self._view = view
            self._inputs = Batch(np.concatenate([self.select(view), self._features], axis=-1))
        return self._inputs

    def select(self, values: Array) -> Array:
        """Values, [seed, row, ...], of one row for each distinct input: [seed, distinct, ...]."""
        selected: Array = values[self._seed, self._row]
        return selected

    def expand(self, values: Floats) -> Floats:
        """Values of the distinct inputs, [*first, seed, distinct], as [*first, ..., seed, row]."""
        expanded: Floats = values.reshape(*values.shape[:-2], -1).take(self._index, axis=-1)
        return expanded

    def sum_rows(self, values: Floats) -> Floats:
        """Sums values, [..., seed, row], by distinct input: [seed, distinct]."""
        weights = np.broadcast_to(values, self._index.shape).ravel()
        sums = np.bincount(self._index.ravel(), weights, self._shape[0] * self._shape[1])
        return sums.reshape(self._shape).astype(np.float32)


class NetworkOutput:
    """One network's outputs for some inputs, and the backward pass from them."""

    def __init__(self, network: Stack, inputs: DistinctInputs, view: Array, allowed: Bools | None) -> None:
        """`allowed` is a mask for a policy's logits, [seed, row, choice]."""
        self.inputs, self._view_size = inputs, view.shape[-1]
        self._pass = network.forward_pass(inputs.batch(view))
        outputs = self._pass.outputs
        if allowed is not None:
            outputs = np.where(inputs.select(allowed)[..., : outputs.shape[-1]], outputs, FORBIDDEN)
        # [output, seed, distinct]
        self.distinct: Floats = np.ascontiguousarray(outputs.transpose(2, 0, 1))

    @property
    def outputs(self) -> Floats:
        """[output, ..., seed, row]."""
        return self.inputs.expand(self.distinct)

    def weight_gradient(self, errors: Floats) -> Floats:
        """[seed, weight], given the gradient of the distinct outputs."""
        return self._pass.weight_gradient(errors.transpose(1, 2, 0))

    def input_gradients(self, direction: tuple[float, ...]) -> Floats:
        """[feature, ..., seed, row]: how Σ direction · outputs changes with each feature of the terms."""
        errors = np.tile(np.array(direction, np.float32), (*self.distinct.shape[1:], 1))
        of_inputs = self._pass.input_gradient(errors)
        return self.inputs.expand(of_inputs[..., self._view_size :].transpose(2, 0, 1))
