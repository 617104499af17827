"""Wraps a user's `Game`, so that a mistake is named where it is made. The built-in games go without."""

from typing import Any, ClassVar

from env_server.games.base import Game, Outcome
from quidpro.arrays import Array, Bools, Figures
from quidpro.dice import Dice
from quidpro.errors import BadInput
from quidpro.plan import GameSpec
from quidpro.plugins.checks import BadPlugin, expect_array, expect_figures
from quidpro.plugins.loading import describe


class GameGuard(Game):
    label: ClassVar[str]

    def __init__(self, settings: Any, agents: int | None) -> None:
        try:
            super().__init__(settings, agents)
        except BadInput:
            raise
        except Exception as error:
            raise BadInput(f"{self.label}: {describe(error)}") from error
        if not isinstance(getattr(self, "spec", None), GameSpec):
            raise BadInput(f"{self.label}: __init__() must set self.spec to a GameSpec")
        count = len(self.spec.action_counts)
        if count < 2 or agents not in (None, count) or len(self.spec.observation_sizes) != count:
            raise BadInput(
                f"{self.label}: its spec has {count} action_counts and {len(self.spec.observation_sizes)} "
                f"observation_sizes, where it needs one for each of {agents or 'two or more'} agents"
            )

    def reset(self, dice: Dice, episodes: int) -> None:
        self.__batch = {"seed": len(dice.generators), "episode": episodes}
        self.__axes = {"agent": len(self.spec.action_counts), **self.__batch}
        super().reset(dice, episodes)  # type: ignore[safe-super]

    def observe(self) -> list[Array]:
        source, checked = f"{self.label}: observe()", []
        observations = super().observe()  # type: ignore[safe-super]
        for array in self.__each(source, observations, "feature", self.spec.observation_sizes, "numbers"):
            checked.append(array.astype(self.spec.observation_type))
            if self.spec.observation_type == "uint8" and (checked[-1] != array).any():
                raise BadPlugin(
                    f"{source} returned numbers other than 0 to 255; give its spec observation_type='float32'"
                )
        return checked

    def step(self, actions: Array) -> Outcome:
        outcome = super().step(actions)  # type: ignore[safe-super]
        if not isinstance(outcome, Outcome):
            raise BadPlugin(f"{self.label}: step() returned {type(outcome).__name__}, not Outcome(rewards)")
        outcome.rewards = expect_array(f"{self.label}: step(), as rewards,", outcome.rewards, self.__axes)
        for name in ("terminated", "truncated"):
            if (flags := getattr(outcome, name)) is not None:
                expect_array(f"{self.label}: step(), as {name},", flags, self.__axes, "booleans")
        return outcome

    def action_masks(self) -> list[Bools] | None:
        source, counts = f"{self.label}: action_masks()", self.spec.action_counts
        if (masks := super().action_masks()) is None:
            return None
        if self.spec.continuous:
            raise BadPlugin(f"{source} must return None, since continuous actions cannot be masked")
        return self.__each(source, masks, "action", counts, "booleans")

    def playing_agents(self) -> Bools | None:
        if (playing := super().playing_agents()) is None:
            return None
        return expect_array(f"{self.label}: playing_agents()", playing, self.__axes, "booleans").copy()

    def neighbours(self) -> Bools | None:
        source, reach = f"{self.label}: neighbours()", super().neighbours()
        if self.spec.local_neighbours:
            agents = self.__axes["agent"]
            axes = {"agent": agents, "other": agents, **self.__batch}
            return expect_array(source, reach, axes, "booleans").copy()
        if reach is not None:
            raise BadPlugin(f"{source} counts only if the spec has local_neighbours=True")
        return None

    def figures(self) -> Figures:
        return expect_figures(f"{self.label}: figures()", super().figures(), self.__batch["seed"])

    def __each(self, source: str, arrays: Any, axis: str, sizes: tuple[int, ...], of: str) -> list[Array]:
        if not hasattr(arrays, "__len__") or len(arrays) != len(sizes):
            raise BadPlugin(f"{source} must return an array for each of the {len(sizes)} agents")
        return [
            expect_array(f"{source}, for agent {agent},", array, self.__batch | {axis: size}, of)
            for agent, (array, size) in enumerate(zip(arrays, sizes, strict=True))
        ]
