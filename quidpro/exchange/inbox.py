"""What an agent heard in one round."""

from dataclasses import dataclass

import numpy as np

from quidpro.arrays import Array, Bools, ordered_sum


@dataclass(slots=True)
class Inbox:
    """The first axis is the sender, in the order of `Peers.names`; then come the round's slots.

    The three summaries are for messages of one number, and are 0 where none arrived.
    """

    # Zero where nothing arrived.
    values: Array
    arrived: Bools
    # Whether the senders said that every episode is over. No fault touches this.
    last: bool = False

    def total(self) -> Array:
        return ordered_sum(self.values)

    def largest(self) -> Array:
        return self._extreme(np.maximum, -np.inf)

    def smallest(self) -> Array:
        return self._extreme(np.minimum, np.inf)

    def _extreme(self, pick: np.ufunc, absent: float) -> Array:
        extreme: Array = pick.reduce(np.where(self.arrived, self.values, absent), axis=0, initial=absent)
        extreme[extreme == absent] = 0
        return extreme
