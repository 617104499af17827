"""Copies of an environment that one process steps in turn."""

import contextlib
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from env_server.adapters.env_copy import EnvCopy
from env_server.adapters.factories import find_factory
from env_server.adapters.observations import MAPPING
from env_server.adapters.scaling import Scale
from quidpro.arrays import Array, Bools
from quidpro.plugins.checks import BadPlugin
from quidpro.plugins.generators import GlobalGenerators, preserved

_NUMBER = float | numbers.Real | np.bool_


@dataclass(frozen=True)
class Recipe:
    """All that any process needs in order to make a copy."""

    name: str
    keywords: dict[str, Any]
    scales: Sequence[Scale | None] = ()
    # Whether every episode gets a new copy.
    fresh: bool = False


class Report(NamedTuple):
    """Each copy after a reset or a step. Every list has an entry for each, and all but `infos` by agent."""

    observations: list[list[Array]]
    masks: list[dict[int, Bools]]
    playing: list[list[bool]]
    terminated: list[list[bool]]
    truncated: list[list[bool]]
    rewards: list[list[float]]
    # The numbers in its infos, with their names.
    infos: list[list[tuple[str, float]]]


class Copies:
    """Each has global generators of its own, so it does the same whichever others share its process."""

    def __init__(self, recipe: Recipe, factory_seeds: Sequence[int]) -> None:
        self._recipe, self._factory_seeds = recipe, factory_seeds
        self._factory = find_factory(recipe.name)
        self._generators = list(map(GlobalGenerators, factory_seeds))
        self._closers = contextlib.ExitStack()
        self._copies: list[EnvCopy] = []

    def reset(self, seeds: Sequence[Sequence[int]]) -> Report:
        """For each copy, the seed of its `reset`, and that of its global generators."""
        with preserved():
            if self._recipe.fresh or not self._copies:
                self._make_copies()
            for copy, generators, (own, shared) in zip(self._copies, self._generators, seeds, strict=True):
                generators.seed(shared)
                with generators:
                    copy.reset(own)
        return self._report([], [])

    def step(self, actions: Sequence[Sequence[Any]]) -> Report:
        rewards: list[list[float]] = []
        infos: list[list[tuple[str, float]]] = []
        with preserved():
            for copy, generators, joint in zip(self._copies, self._generators, actions, strict=True):
                if copy.over:
                    rewards.append([0] * len(joint))
                    infos.append([])
                    continue
                with generators:
                    rewards.append(copy.step(joint))
                infos.append(_numbers_in(copy.infos))
        return self._report(rewards, infos)

    def close(self) -> None:
        self._copies = []
        with preserved(), GlobalGenerators(0):
            self._closers.close()

    def _make_copies(self) -> None:
        self.close()
        for generators, seed in zip(self._generators, self._factory_seeds, strict=True):
            generators.seed(seed)
            with generators:
                env = self._factory(**self._recipe.keywords)
                self._closers.enter_context(closing(env))
                self._copies.append(EnvCopy(env, self._recipe.scales))
        if len({id(copy.original) for copy in self._copies}) < len(self._copies):
            raise BadPlugin("the factory must make a new environment at every call")

    def _report(self, rewards: list[list[float]], infos: list[list[tuple[str, float]]]) -> Report:
        copies = self._copies
        return Report(
            [copy.observations for copy in copies],
            [copy.masks for copy in copies],
            [copy.playing for copy in copies],
            [copy.terminated for copy in copies],
            [copy.truncated for copy in copies],
            rewards,
            infos,
        )


def closing(env: Any) -> contextlib.AbstractContextManager[Any]:
    return contextlib.closing(env) if hasattr(env, "close") else contextlib.nullcontext(env)


def _numbers_in(infos: Sequence[Any]) -> list[tuple[str, float]]:
    return [
        (str(name), float(value))
        for info in infos
        if isinstance(info, MAPPING)
        for name, value in info.items()
        if isinstance(value, _NUMBER)
    ]
