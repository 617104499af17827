"""What a learner needs of a network that remembers."""

from abc import abstractmethod
from typing import Any

import numpy as np

from agent_node.networks.stack import Stack
from agent_node.rollout import Rollout
from quidpro.arrays import Array, Floats


class RecurrentStack(Stack):
    """Takes whole episodes from their start. As a tensor, they are [seed, step, episode, input]."""

    @abstractmethod
    def advance(self, steps: Array, state: Any) -> tuple[Floats, Any]:
        """The outputs of further steps and the state after them, without autograd. It starts as None."""


class RunningOutputs:
    """A recurrent network's outputs while an epoch is played. Each step is computed once, in its turn."""

    def __init__(self, network: RecurrentStack, rollout: Rollout) -> None:
        self._network, self._rollout = network, rollout
        self._state: Any = None
        self._outputs: list[Floats] = []

    def at(self, steps: slice) -> Floats:
        """[step, seed, episode, output]."""
        if len(new := self._rollout.observations[len(self._outputs) : steps.stop]):
            outputs, self._state = self._network.advance(new.swapaxes(0, 1), self._state)
            self._outputs += list(outputs.swapaxes(0, 1))
        return np.array(self._outputs[steps])
