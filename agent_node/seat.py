"""An agent's place in a run."""

from dataclasses import dataclass, field, replace

from quidpro.arrays import Ints
from quidpro.dice import Dice
from quidpro.plan import Plan
from quidpro.settings.selection import selects


@dataclass(frozen=True)
class Spaces:
    """What a learner sees and chooses from, after its protocol's additions."""

    observation_size: int
    action_count: int
    # The agent fills in the rest, so a protocol's `extend` need not.
    # [plane, row, column]: the number of the feature at each place, if the game has planes.
    planes: Ints | None = field(default=None, compare=False, repr=False)
    # Whether an action is `action_count` numbers, and not a choice among so many.
    continuous: bool = False

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return (self.observation_size,) if self.planes is None else self.planes.shape


@dataclass(frozen=True)
class Seat:
    plan: Plan
    seeds: range
    # An agent's number, or the name of a third party.
    role: str
    # Goes before the purpose of all its dice.
    _prefix: str = ""

    @property
    def agent(self) -> int:
        return int(self.role)

    @property
    def batch(self) -> tuple[int, int]:
        """The shape [seed, episode]."""
        return len(self.seeds), self.plan.run.episodes

    @property
    def deviant(self) -> str | None:
        """The name of this agent's misbehaviour, if it has one."""
        return self.plan.run.deviants.get(self.agent)

    @property
    def learns(self) -> bool:
        """False for a frozen role, which must still hold every round that `plan.run.learn` calls for."""
        return self.plan.run.learn and not self.plan.is_frozen(self.role)

    @property
    def selfish(self) -> bool:
        """Whether this agent learns for its own payoff alone."""
        return selects(self.plan.run.selfish, self.agent)

    def stage(self, epoch: int) -> int:
        """The epoch that schedules and phases go by, which counts a borrowed agent's earlier training."""
        return self.plan.stage(epoch, self.role)

    def dice(self, purpose: str, epoch: int = 0) -> Dice:
        """Random streams of this agent alone. The same purpose and epoch give the same draws."""
        return Dice(self.seeds, self.role, self._prefix + purpose, epoch)

    def part(self, name: str) -> Seat:
        """The same place with dice of its own, for a further learner of this agent."""
        return replace(self, _prefix=f"{self._prefix}{name}/")
