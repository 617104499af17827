"""What a worker needs of the roles that it hosts."""

from abc import ABC, abstractmethod

from quidpro.arrays import Figures, State
from quidpro.exchange.mesh import Mesh
from quidpro.plan import Plan


class Role(ABC):
    """The environment server, an agent or a third party, for some of a run's seeds."""

    def __init__(self, plan: Plan, seeds: range, mesh: Mesh) -> None:
        self.plan, self.seeds, self.mesh = plan, seeds, mesh

    @abstractmethod
    async def play(self, epoch: int) -> Figures:
        """Plays one epoch in lock step with the other roles."""

    def state(self) -> State:
        """Everything that carries over to the next epoch."""
        return {}

    def restore(self, state: State) -> None:  # noqa: B027
        """Takes back what `state` returned."""

    def close(self) -> None:  # noqa: B027
        """Releases what the role holds."""
