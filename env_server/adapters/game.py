"""A `Game` made of many copies of an environment, one for each seed and episode."""

import contextlib
import functools
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ConfigDict, Field, field_validator

from env_server.adapters.conventions.tuples import TupleEnv
from env_server.adapters.conventions.turn_based import TurnBasedEnv
from env_server.adapters.copies import Recipe, closing
from env_server.adapters.env_copy import EnvCopy
from env_server.adapters.pictures import find_shapes, looks_channels_last
from env_server.adapters.scaling import Range, scales
from env_server.adapters.spread import SpreadCopies, count_processes
from env_server.adapters.trials import find_length, measure_observations, time_steps
from env_server.games.base import MAX_STEPS, Game, GameSettings, Outcome
from quidpro.arrays import Array, Bools, Figures, ratio
from quidpro.dice import Dice
from quidpro.errors import BadInput
from quidpro.plan import GameSpec
from quidpro.plugins.checks import BadPlugin
from quidpro.plugins.generators import GlobalGenerators, preserved
from quidpro.plugins.loading import describe
from quidpro.settings.base import Formerly, Needs
from quidpro.settings.run import MAX_AGENTS

# The settings that never reach a factory.
_OWN = ("truncate", "autoscale_inputs", "autoscale_ranges", "picture_layout", "fresh_copies")
_IF_SCALED = Needs("autoscale_inputs", True)


class PettingZooGame(Game):
    class Settings(GameSettings):
        """Every other key is passed to the factory."""

        model_config = ConfigDict(extra="allow")

        steps: int | None = Field(None, ge=1, le=MAX_STEPS)  # type: ignore[assignment]
        """The longest that an episode lasts; by default as long as the environment does."""
        gamma: float = Field(0.99, ge=0, le=1)
        """The discount factor."""
        truncate: bool | None = None
        """Whether an episode may be cut at `steps`; by default only if `steps` is given."""
        autoscale_inputs: Annotated[bool, Formerly(False)] = True
        """Whether large observations, such as pixels and coordinates, are scaled to between −1 and 1."""
        autoscale_ranges: Annotated[list[Range] | None, Formerly(None), _IF_SCALED] = None
        """What is scaled, as [first feature, count, low, high]; by default trial games find it."""
        picture_layout: Annotated[Literal["channels-first", "channels-last"] | None, Formerly(None)] = None
        """Which axis of a picture holds its planes; by default its shape suggests that."""
        fresh_copies: Annotated[bool | None, Formerly(False)] = None
        """Whether every episode gets a new copy of the environment; by default only a Gymnasium one does."""

        @field_validator("autoscale_ranges")
        @classmethod
        def _check_ranges(cls, ranges: list[Range] | None) -> list[Range] | None:
            if any(first < 0 or count < 1 or low >= high for first, count, low, high in ranges or ()):
                raise ValueError(
                    "each range needs a first feature from 0, a count from 1, and low below high"
                )
            return ranges

    observation_keys = ("game.autoscale_ranges",)
    name: ClassVar[str]
    factory: ClassVar[Callable[..., Any]]

    def __init__(self, settings: Settings, agents: int | None) -> None:
        self._copies: SpreadCopies | None = None
        try:
            settings = self._adopt_defaults(settings)
            keywords = self._shared_keywords(settings, agents) | (settings.model_extra or {})
            with preserved(), GlobalGenerators(0), closing(self.factory(**keywords)) as env:
                trial = EnvCopy(env)
                _check_agents(len(trial.names), agents)
                steps = settings.steps or find_length(trial)
                self._step_s = time_steps(trial, steps)
                ranges = settings.autoscale_ranges if settings.autoscale_inputs else None
                if settings.autoscale_inputs and ranges is None:
                    ranges = measure_observations(trial, steps)
        except Exception as error:
            cause = error if isinstance(error, BadPlugin) else describe(error)
            raise BadInput(f"game={self.name}: {cause}") from error
        truncate = settings.steps is not None if settings.truncate is None else settings.truncate
        # Kept with the settings, so that every process, resumption and evaluation goes by the same.
        found = {"steps": steps, "truncate": truncate, "autoscale_ranges": ranges}
        super().__init__(settings.model_copy(update=found), agents)
        shapes, layout = find_shapes(trial.spaces), settings.picture_layout
        self.spec = GameSpec(
            steps=steps,
            gamma=settings.gamma,
            observation_sizes=tuple(trial.sizes),
            observation_shapes=shapes,
            channels_last=layout == "channels-last" if layout else looks_channels_last(shapes or ()),
            observation_type="float32",
            action_counts=tuple(actions.count for actions in trial.actions),
            continuous=trial.continuous,
            turn_based=isinstance(trial.env, TurnBasedEnv),
        )
        # lbforaging places its players by where they last stood, which no checkpoint would hold.
        fresh = isinstance(trial.env, TupleEnv) if settings.fresh_copies is None else settings.fresh_copies
        self._recipe = Recipe(self.name, keywords, scales(ranges or (), trial.sizes), fresh)

    def set_up(self, dice: Dice) -> None:
        self._factory_seeds = dice.integers(2**31)

    def reset(self, dice: Dice, episodes: int) -> None:
        seeds = np.stack([dice.integers(2**31, episodes) for _ in ("reset", "global generators")], axis=-1)
        if self._copies is None or self._batch != seeds.shape[:2]:
            self.close()
            factory_seeds = np.add.outer(self._factory_seeds, range(episodes)).ravel().tolist()
            processes = count_processes(self._step_s, len(factory_seeds), self.cores)
            self._copies = SpreadCopies(self._recipe, factory_seeds, processes)
        self._batch: tuple[int, ...] = seeds.shape[:2]
        self._steps = 0
        # For each number in the infos: each seed's sum and count.
        self._infos: defaultdict[str, list[list[float]]] = defaultdict(lambda: [[0.0, 0] for _ in seeds])
        with self._named_in_errors():
            self._report = self._copies.reset(seeds.reshape(-1, 2).tolist())

    def observe(self) -> list[Array]:
        by_agent = zip(*self._report.observations, strict=True)
        return [np.array(observations).reshape(*self._batch, -1) for observations in by_agent]

    def action_masks(self) -> list[Bools] | None:
        if not any(by_copy := self._report.masks):
            return None
        masks = [np.ones((len(by_copy), count), bool) for count in self.spec.action_counts]
        for index, own in enumerate(by_copy):
            for agent, mask in own.items():
                masks[agent][index] = mask
        return [mask.reshape(*self._batch, -1) for mask in masks]

    def playing_agents(self) -> Bools | None:
        playing = self._report.playing
        return None if all(map(all, playing)) else self._by_agent(playing)

    def step(self, actions: Array) -> Outcome:
        assert self._copies
        self._steps += 1
        by_copy = actions.reshape(len(actions), -1, *actions.shape[3:]).swapaxes(0, 1).tolist()
        with self._named_in_errors():
            self._report = report = self._copies.step(by_copy)
            out_of_time = self._steps == self.spec.steps and not self.settings.truncate
            if out_of_time and any(map(any, report.playing)):
                raise BadPlugin(
                    f"an episode outlasted the {self._steps} steps that trial games suggested. "
                    "Set game.steps to the longest that one may last"
                )
        for index, numbers in enumerate(report.infos):
            for name, value in numbers:
                tally = self._infos[name][index // self._batch[1]]
                tally[0] += value
                tally[1] += 1
        terminated, truncated = (
            self._by_agent(flags) if any(map(any, flags)) else None
            for flags in (report.terminated, report.truncated)
        )
        return Outcome(self._by_agent(np.array(report.rewards, np.float32)), terminated, truncated)

    def close(self) -> None:
        copies, self._copies = self._copies, None
        if copies:
            copies.close()

    def figures(self) -> Figures:
        return {f"info_{name}": ratio(*np.transpose(tally)) for name, tally in sorted(self._infos.items())}

    def _adopt_defaults(self, settings: Settings) -> Settings:
        """Where the factory has a parameter `steps` or `gamma`, its default is that of the setting."""
        parameters = inspect.signature(self.factory).parameters
        for name in filter(parameters.__contains__, _OWN):
            raise BadPlugin(f"its parameter `{name}` clashes with quidpro's own game.{name}; rename it")
        defaults = {name: parameters[name].default for name in ("steps", "gamma") if name in parameters}
        adopted = {name: value for name, value in defaults.items() if isinstance(value, int | float)}
        if "steps" in adopted.keys() - settings.model_fields_set:
            adopted["truncate"] = False
        return self.Settings(**adopted | settings.model_dump(exclude_unset=True))

    def _shared_keywords(self, settings: Settings, agents: int | None) -> dict[str, Any]:
        """Those of quidpro's own settings that the factory has a parameter for."""
        known = {"agents": agents, "steps": settings.steps, "gamma": settings.gamma}
        parameters = inspect.signature(self.factory).parameters
        return {name: value for name, value in known.items() if name in parameters and value is not None}

    def _by_agent(self, by_episode: ArrayLike) -> Array:
        return np.transpose(by_episode).reshape(-1, *self._batch)

    @contextlib.contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except BadPlugin as error:
            raise BadPlugin(f"game={self.name}: {error}") from None


@functools.cache
def pettingzoo_game(name: str, factory: Callable[..., Any]) -> type[Game]:
    return type("PettingZooGame", (PettingZooGame,), {"name": name, "factory": staticmethod(factory)})


def _check_agents(count: int, wanted: int | None) -> None:
    if not 2 <= count <= MAX_AGENTS:
        raise BadPlugin(f"a game needs 2 to {MAX_AGENTS} agents, and it has {count}")
    if wanted not in (None, count):
        raise BadPlugin(
            f"it has {count} agents, not agents={wanted}. Leave `agents` out, "
            "and set the factory's own parameter as game.<parameter>"
        )
