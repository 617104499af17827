"""What every role is told about a run."""

from typing import Literal

from quidpro.settings import RunSettings, Settings

ENV = "env"
# The action of an agent that spends its turn on something outside the game, such as a gift.
IDLE = -1


class GameSpec(Settings):
    """All that an agent knows of the game. The tuples have an entry for each agent."""

    steps: int
    gamma: float
    observation_sizes: tuple[int, ...]
    observation_type: Literal["uint8", "float32"] = "uint8"
    action_counts: tuple[int, ...]
    # Whether an agent's reach changes as the game goes on. Otherwise everyone is a neighbour.
    local_neighbours: bool = False
    # Whether all agents are given the same observation.
    public: bool = False
    # The action that gains at the others' cost, if there is one: deviants play it, and contracts fine it.
    defections: tuple[int, ...] | None = None


class Plan(Settings):
    run: RunSettings
    game: GameSpec
    # Every role, with those that it has a link to.
    links: dict[str, tuple[str, ...]]
    # How many steps a deal binds for, or 0 under a protocol that makes none.
    deal_steps: int = 0

    @property
    def agents(self) -> tuple[str, ...]:
        return tuple(map(str, range(self.run.agents)))

    @property
    def window(self) -> int:
        """The exchange window, in steps."""
        window = self.run.network.window
        return self.game.steps if window == "episode" else min(window, self.game.steps)

    def stage(self, epoch: int) -> int:
        """The epoch that schedules and phases go by. In an evaluation it is the last one of training."""
        return self.run.trained_for or epoch

    def peers(self, role: str) -> tuple[str, ...]:
        """The agents that a role has a link to, in their order."""
        return tuple(peer for peer in self.links[role] if peer.isdigit())
