"""Choices among many: selections in settings and options, a sweep's lists, and a search's ranges."""

import math

from benchmarks.fuzz.mutation import few, mutate_text
from benchmarks.fuzz.settings import Words, plan_of
from orchestrator.analysis.traces.episode import Episode
from orchestrator.config.grid import MAX_COMBINATIONS, expand, parse_axes
from orchestrator.experiments.exploitation.exploit import _read_agents
from orchestrator.experiments.tuning.space import Space
from quidpro.settings.selection import parse_selection

SELECTIONS = ("1", "0-2", "1-2 3", "2-", "all", "0,3", "1 - 2", "[0, 1]")
KEYS = ("frozen", "selfish", "trace.epochs", "trace.seeds", "trace.episodes", "network.outage.epochs")
KEYS += ("network.outage.agents", "network.partition.agents", "network.stragglers.agents")
BESIDE = {"agents": "4", "seeds": "4", "trace.epochs": "1"}
LISTS = (
    "protocol=none,mate",
    "learner.lr=1e-4..1e-1:log",
    "learner.hidden=8..64",
    'network.topology="0-1",[[0,1]],ring',
    'learner={"name":"ppo","lr":0.1},random',
    "deviants.0=null,silent",
)
# Each combination is a plan of its own, so a large sweep is rightly slow.
_MOST_PLANS = 20


class Target:
    def __init__(self) -> None:
        self._words = Words()
        self._episode = Episode("", [], {step: [] for step in range(4)}, [], {}, ())

    def draw(self, rng) -> tuple[str, str | list[str]]:
        if rng.random() < 0.9:
            text = rng.choice(SELECTIONS)
            for _ in range(few(rng)):
                text = mutate_text(rng, text, SELECTIONS)
            return rng.choice(KEYS if rng.random() < 0.2 else ("--agents", "--steps")), text
        experiment = self._words.experiment(rng)
        words = [*experiment.split()[: rng.randrange(2)], *rng.sample(LISTS, rng.randrange(2))]
        key = self._words.key(rng, experiment)
        values = (self._words.value(rng, experiment, key) for _ in range(2))
        words.append(f"{key}={rng.choice((',', ',', '..')).join(values)}")
        if rng.random() < 0.5:
            words[place] = mutate_text(rng, words[place := rng.randrange(len(words))], (",", "..", ":log"))
        return rng.choice(("sweep", "tune")), words

    def check(self, case) -> None:
        match case:
            case "--agents", text:
                assert (chosen := _read_agents(text, 4)) and set(chosen) <= set(range(4))
                assert parse_selection(selection := parse_selection(text)) == selection
            case "--steps", text:
                assert self._episode.chosen(text)
            case "sweep", words:
                axes = parse_axes(words)
                if not _MOST_PLANS < math.prod(map(len, axes.values())) <= MAX_COMBINATIONS:
                    assert expand(None, axes)
            case "tune", words:
                if sum(map(len, (axes := parse_axes(words)).values())) <= _MOST_PLANS:
                    assert Space(None, axes).extremes
            case key, text:
                delay = ["network.stragglers.delay_ms=1"] if "stragglers" in key else []
                plan_of(None, [*delay, *map("=".join, (BESIDE | {key: text}).items())])
