"""A `Game` made of many copies of a PettingZoo environment, one for each seed and episode."""

import contextlib
import functools
import inspect
import numbers
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ConfigDict, Field, field_validator

from env_server.adapters.env_copy import EnvCopy
from env_server.adapters.scaling import Range, Scale, scales
from env_server.adapters.trials import SHORT_TRIAL, find_length, measure_observations, play_at_random
from env_server.games.base import MAX_STEPS, Game, GameSettings, Outcome
from quidpro.arrays import Array, Bools, Figures, Ints, ratio
from quidpro.dice import Dice
from quidpro.errors import BadInput
from quidpro.plan import GameSpec
from quidpro.plugins.checks import BadPlugin
from quidpro.plugins.generators import GlobalGenerators, preserved
from quidpro.plugins.loading import describe
from quidpro.settings.base import Formerly, Needs
from quidpro.settings.run import MAX_AGENTS

# The settings that never reach a factory.
_OWN = ("truncate", "autoscale_inputs", "autoscale_ranges")
_IF_SCALED = Needs("autoscale_inputs", True)
_NUMBER = float | numbers.Real | np.bool_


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

        @field_validator("autoscale_ranges")
        @classmethod
        def _check_ranges(cls, ranges: list[Range] | None) -> list[Range] | None:
            if any(first < 0 or count < 1 or low >= high for first, count, low, high in ranges or ()):
                raise ValueError(
                    "each range needs a first feature from 0, a count from 1, and low below high"
                )
            return ranges

    label: ClassVar[str]
    factory: ClassVar[Callable[..., Any]]

    def __init__(self, settings: Settings, agents: int | None) -> None:
        self._closers = contextlib.ExitStack()
        self._episodes: list[EnvCopy] = []
        self._scales: list[Scale | None] = []
        try:
            settings = self._adopt_defaults(settings)
            self._keywords = self._shared_keywords(settings, agents) | (settings.model_extra or {})
            with preserved(), GlobalGenerators(0).in_use(), self._closers:
                trial = self._new_episode()
                _check_agents(len(trial.names), agents)
                steps = settings.steps or find_length(trial)
                list(play_at_random(trial, 0, min(steps, SHORT_TRIAL)))
                ranges = settings.autoscale_ranges if settings.autoscale_inputs else None
                if settings.autoscale_inputs and ranges is None:
                    ranges = measure_observations(trial, steps)
        except Exception as error:
            cause = error if isinstance(error, BadPlugin) else describe(error)
            raise BadInput(f"{self.label}: {cause}") from error
        truncate = settings.steps is not None if settings.truncate is None else settings.truncate
        # Kept with the settings, so that every process, resumption and evaluation goes by the same.
        found = {"steps": steps, "truncate": truncate, "autoscale_ranges": ranges}
        super().__init__(settings.model_copy(update=found), agents)
        self.spec = GameSpec(
            steps=steps,
            gamma=settings.gamma,
            observation_sizes=tuple(trial.sizes),
            observation_type="float32",
            action_counts=tuple(actions.count for actions in trial.actions),
        )
        self._scales = scales(ranges or (), trial.sizes)

    def set_up(self, dice: Dice) -> None:
        self._factory_seeds = dice.integers(2**31).tolist()

    def reset(self, dice: Dice, episodes: int) -> None:
        seeds = dice.integers(2**31, episodes)
        self._batch, self._steps = seeds.shape, 0
        # For each number in the infos: each seed's sum and count.
        self._infos: defaultdict[str, list[list[float]]] = defaultdict(lambda: [[0.0, 0] for _ in seeds])
        # A seed's copies take turns in a fixed order, so they can share a state.
        self._generators = [GlobalGenerators(seed) for seed in dice.integers(2**31).tolist()]
        with self._named_in_errors(), preserved():
            if len(self._episodes) != seeds.size:
                self._make_copies(episodes)
            for seed, generators in enumerate(self._generators):
                with generators.in_use():
                    for index, own_seed in enumerate(seeds[seed].tolist(), seed * episodes):
                        self._episodes[index].reset(own_seed)

    def observe(self) -> list[Array]:
        by_agent = zip(*(episode.observations for episode in self._episodes), strict=True)
        return [np.array(observations).reshape(*self._batch, -1) for observations in by_agent]

    def action_masks(self) -> list[Bools] | None:
        if not any(episode.masks for episode in self._episodes):
            return None
        masks = [np.ones((len(self._episodes), count), bool) for count in self.spec.action_counts]
        for index, episode in enumerate(self._episodes):
            for agent, mask in episode.masks.items():
                masks[agent][index] = mask
        return [mask.reshape(*self._batch, -1) for mask in masks]

    def playing_agents(self) -> Bools | None:
        playing = [episode.playing for episode in self._episodes]
        return None if all(map(all, playing)) else self._by_agent(playing)

    def step(self, actions: Ints) -> Outcome:
        self._steps += 1
        rewards = np.zeros((len(self._episodes), len(actions)), np.float32)
        chosen, count = actions.reshape(len(actions), -1).T.tolist(), self._batch[1]
        with self._named_in_errors(), preserved():
            for seed, generators in enumerate(self._generators):
                with generators.in_use():
                    for index in range(seed * count, (seed + 1) * count):
                        if not (episode := self._episodes[index]).over:
                            rewards[index] = episode.step(chosen[index])
                            self._note(episode.infos, seed)
            out_of_time = self._steps == self.spec.steps and not self.settings.truncate
            if out_of_time and not all(episode.over for episode in self._episodes):
                raise BadPlugin(
                    f"an episode outlasted the {self._steps} steps that trial games suggested. "
                    "Set game.steps to the longest that one may last"
                )
        return Outcome(
            self._by_agent(rewards),
            self._by_agent([episode.terminated for episode in self._episodes]),
            self._by_agent([episode.truncated for episode in self._episodes]),
        )

    def close(self) -> None:
        self._episodes = []
        with preserved(), GlobalGenerators(0).in_use():
            self._closers.close()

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

    def _make_copies(self, episodes: int) -> None:
        self.close()
        for seed in self._factory_seeds:
            with GlobalGenerators(seed).in_use():
                self._episodes += [self._new_episode() for _ in range(episodes)]
        if len({id(episode.env) for episode in self._episodes}) < len(self._episodes):
            raise BadPlugin("the factory must make a new environment at every call")

    def _new_episode(self) -> EnvCopy:
        env = self.factory(**self._keywords)
        if hasattr(env, "close"):
            self._closers.callback(env.close)
        return EnvCopy(env, self._scales)

    def _by_agent(self, by_episode: ArrayLike) -> Array:
        return np.transpose(by_episode).reshape(-1, *self._batch)

    def _note(self, infos: list[Any], seed: int) -> None:
        for info in infos:
            for name, value in info.items() if isinstance(info, Mapping) else ():
                if isinstance(value, _NUMBER):
                    tally = self._infos[str(name)][seed]
                    tally[0] += float(value)
                    tally[1] += 1

    @contextlib.contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except BadPlugin as error:
            raise BadPlugin(f"{self.label}: {error}") from None


@functools.cache
def pettingzoo_game(label: str, factory: Callable[..., Any]) -> type[Game]:
    return type("PettingZooGame", (PettingZooGame,), {"label": label, "factory": staticmethod(factory)})


def _check_agents(count: int, wanted: int | None) -> None:
    if not 2 <= count <= MAX_AGENTS:
        raise BadPlugin(f"a game needs 2 to {MAX_AGENTS} agents, and its possible_agents has {count}")
    if wanted not in (None, count):
        raise BadPlugin(
            f"it has {count} agents, not agents={wanted}. Leave `agents` out, "
            "and set the factory's own parameter as game.<parameter>"
        )
