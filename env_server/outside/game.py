"""A `Game` made of many copies of a PettingZoo environment, one for each seed and episode."""

import contextlib
import functools
import inspect
import numbers
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
from pydantic import ConfigDict, Field

from env_server.games.base import MAX_STEPS, Game, GameSettings, Outcome
from env_server.outside.episode import Episode
from quidpro.arrays import Array, Figures, Ints, ratio
from quidpro.dice import Dice
from quidpro.errors import BadInput
from quidpro.plan import IDLE, GameSpec
from quidpro.plugins import describe
from quidpro.promises import BadPlugin
from quidpro.settings.run import MAX_AGENTS

# To learn how long a game lasts, it is played at random until either number is reached.
TRIAL_EPISODES, TRIAL_STEPS = 50, 500
# No trial goes on for longer.
LONGEST_TRIAL = 5000
_NUMBER = float | numbers.Real | np.bool_


class OutsideGame(Game):
    class Settings(GameSettings):
        """Every other key is passed to the factory."""

        model_config = ConfigDict(extra="allow")

        steps: int | None = Field(None, ge=1, le=MAX_STEPS)  # type: ignore[assignment]
        """The longest that an episode lasts; by default as long as the environment does."""
        gamma: float = Field(0.99, ge=0, le=1)
        """The discount factor."""
        truncate: bool | None = None
        """Whether an episode may be cut at `steps`; by default only if `steps` is given."""

    label: ClassVar[str]
    factory: ClassVar[Callable[..., Any]]

    def __init__(self, settings: Settings, agents: int | None) -> None:
        try:
            settings = self._adopt_defaults(settings)
            self._keywords = self._shared_keywords(settings, agents) | (settings.model_extra or {})
            trial = self._new_episode()
            with contextlib.closing(trial):
                _check_agents(len(trial.names), agents)
                steps = settings.steps or _find_length(trial)
                _play_at_random(trial, 0, min(steps, 10))
        except Exception as error:
            cause = error if isinstance(error, BadPlugin) else describe(error)
            raise BadInput(f"{self.label}: {cause}") from error
        truncate = settings.steps is not None if settings.truncate is None else settings.truncate
        super().__init__(settings.model_copy(update={"steps": steps, "truncate": truncate}), agents)
        self.spec = GameSpec(
            steps=steps,
            gamma=settings.gamma,
            observation_sizes=tuple(trial.sizes),
            observation_type="float32",
            action_counts=tuple(choices.count for choices in trial.choices),
        )
        self._episodes: list[Episode] = []

    def reset(self, dice: Dice, episodes: int) -> None:
        seeds = dice.integers(2**31, episodes)
        self._batch, self._steps = seeds.shape, 0
        # For each number in the infos: each seed's sum and count.
        self._infos: defaultdict[str, list[list[float]]] = defaultdict(lambda: [[0.0, 0] for _ in seeds])
        with self._named_in_errors():
            if len(self._episodes) != seeds.size:
                self._episodes = [self._new_episode() for _ in range(seeds.size)]
                if len({id(episode.env) for episode in self._episodes}) < seeds.size:
                    raise BadPlugin("the factory must make a new environment at every call")
            for episode, seed in zip(self._episodes, seeds.ravel().tolist(), strict=True):
                episode.reset(seed)

    def observe(self) -> list[Array]:
        by_agent = zip(*(episode.observations for episode in self._episodes), strict=True)
        return [np.array(observations).reshape(*self._batch, -1) for observations in by_agent]

    def step(self, actions: Ints) -> Outcome:
        self._steps += 1
        rewards = np.zeros((len(self._episodes), len(actions)), np.float32)
        by_episode = zip(self._episodes, actions.reshape(len(actions), -1).T.tolist(), strict=True)
        with self._named_in_errors():
            for index, (episode, chosen) in enumerate(by_episode):
                if not episode.over:
                    rewards[index] = episode.step(chosen)
                    self._note(episode.infos, index // self._batch[1])
                if self._steps == self.spec.steps and not (episode.over or self.settings.truncate):
                    raise BadPlugin(
                        f"an episode outlasted the {self._steps} steps that trial games suggested. "
                        "Set game.steps to the longest that one may last"
                    )
        terminated = np.array([episode.terminated for episode in self._episodes])
        truncated = np.array([episode.truncated for episode in self._episodes])
        return Outcome(
            rewards.T.reshape(actions.shape),
            terminated.T.reshape(actions.shape),
            truncated.T.reshape(actions.shape),
        )

    def figures(self) -> Figures:
        return {f"info_{name}": ratio(*np.transpose(tally)) for name, tally in sorted(self._infos.items())}

    def _adopt_defaults(self, settings: Settings) -> Settings:
        """Where the factory has a parameter `steps` or `gamma`, its default is that of the setting."""
        parameters = inspect.signature(self.factory).parameters
        if "truncate" in parameters:
            raise BadPlugin("its parameter `truncate` clashes with quidpro's own game.truncate; rename it")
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

    def _new_episode(self) -> Episode:
        return Episode(self.factory(**self._keywords))

    def _note(self, infos: Mapping[Any, Any], seed: int) -> None:
        for info in infos.values():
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
def outside_game(label: str, factory: Callable[..., Any]) -> type[Game]:
    return type("OutsideGame", (OutsideGame,), {"label": label, "factory": staticmethod(factory)})


def _check_agents(count: int, wanted: int | None) -> None:
    if not 2 <= count <= MAX_AGENTS:
        raise BadPlugin(f"a game needs 2 to {MAX_AGENTS} agents, and its possible_agents has {count}")
    if wanted not in (None, count):
        raise BadPlugin(
            f"it has {count} agents, not agents={wanted}. Leave `agents` out, "
            "and set the factory's own parameter as game.<parameter>"
        )


def _find_length(trial: Episode) -> int:
    """Enough steps for any episode: the environment's time limit, or a generous guess if it shows none."""
    declared = getattr(getattr(trial.env, "unwrapped", trial.env), "max_cycles", None)
    declared = int(declared) if isinstance(declared, numbers.Integral) and declared <= MAX_STEPS else 0
    lengths: list[int] = []
    while len(lengths) < TRIAL_EPISODES and sum(lengths) < TRIAL_STEPS:
        lengths.append(_play_at_random(trial, len(lengths), max(LONGEST_TRIAL, declared + 1)))
        if not trial.over:
            raise BadPlugin(f"a trial game was not over after {lengths[-1]} steps. Set game.steps to end it")
    longest = max(lengths)
    if declared >= longest:
        return declared
    return longest if min(lengths) == longest else max(4 * longest, 100)


def _play_at_random(episode: Episode, seed: int, limit: int) -> int:
    """Returns the number of steps."""
    episode.reset(seed)
    steps = 0
    while steps < limit and not episode.over:
        episode.step([IDLE] * len(episode.names))
        steps += 1
    return steps
