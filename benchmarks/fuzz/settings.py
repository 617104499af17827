"""YAML files and key=value words, through to the plan of a run."""

import json
from pathlib import Path

import yaml

from benchmarks.fuzz.limits import PLUGINS
from benchmarks.fuzz.mutation import NUMBERS, VALUES, few, mutate_file, mutate_text, mutate_tree
from orchestrator.config import gather, parse_assignments, resolve
from orchestrator.config.idle import refuse_idle
from orchestrator.config.keys import _literals, fields
from orchestrator.config.resolve import CATALOGUE, settings_classes
from orchestrator.config.sources import PRESETS, as_typed, flat_settings, read_file, to_yaml
from quidpro.errors import BadInput
from quidpro.plan import Plan

EXPERIMENTS = (
    *(f"game={name}" for name in CATALOGUE["game"][0]),
    *(f"game=pd protocol={name}" for name in CATALOGUE["protocol"][0]),
    "protocol=pact profile=tuned drift.schedule=linear-increase",
    "game=public-goods agents=3 protocol=mediator",
    "agents=5 network.topology=regular network.degree=2 network.loss=0.1 network.delay_ms=5",
    "agents=3 population.1.learner=ppo population.0.learner.lr=0.01 deviants.2=silent",
    "learner=ppo learner.network=gru trace.epochs=1-3 network.partition.agents=0",
    "transport=mqtt mqtt.url=mqtts://localhost:8883 mqtt.username=a launcher=manual",
    "protocol=examples.sharing:Sharing",
)
ANCHORS = b"""\
x-fast: &fast {lr: 0.01, hidden: 16}
agents: 3
learner: *fast
network: {topology: [[0, 1], [1, 2]], outage: {epochs: "1-5 8"}}
population:
  0:
    learner:
      <<: *fast
      lr: 1e-3
"""
_TEXTS = ("0-1", "1-", "0 2", "episode", "pool-0.5", "cnn", "silent", "mqtt://[::1]:1", ".", "~", *PLUGINS)


def plan_of(source, words) -> Plan:
    plan = resolve(given := gather(source, parse_assignments(words)))
    refuse_idle(given, plan.run)
    return plan


class Words:
    """Draws the words of an experiment that works, and values for the keys that it has."""

    def __init__(self) -> None:
        self.plans, self._values = {}, {}
        for experiment in EXPERIMENTS:
            plan = self.plans[experiment] = plan_of(None, experiment.split())
            flat = flat_settings(plan.run)
            self._values[experiment] = {
                key: [flat.get(key), *_literals(field.annotation), *CATALOGUE.get(key, [()])[0]]
                for prefix, model in settings_classes(flat).items()
                for key, field in fields(model, prefix)
            }
        self.keys = sorted({key for values in self._values.values() for key in values})

    def experiment(self, rng) -> str:
        return rng.choice(list(self.plans))

    def key(self, rng, experiment: str) -> str:
        own = list(self._values[experiment])
        of_parts = [key for key in own if key.startswith(tuple(CATALOGUE))]
        key = rng.choice(rng.choices((own, of_parts, self.keys), (5, 4, 1))[0])
        agent = rng.choice(("0", "1", "1", "01", "9", "²", ""))
        others = f"population.{agent}.{key}", f"deviants.{agent}", f"prior_epochs.{agent}", f"{key}.{agent}"
        return rng.choices((key, *others), (30, 4, 1, 1, 1))[0]

    def value(self, rng, experiment: str, key: str) -> str:
        likely = self._values[experiment].get(key, _TEXTS)
        value = rng.choice(rng.choice((likely, likely, NUMBERS, NUMBERS[:6], VALUES, _TEXTS)))
        return as_typed(value)


class Target:
    def __init__(self) -> None:
        self._words = Words()
        self._trees = [plan.run.model_dump(mode="json") for plan in self._words.plans.values()]
        self._files = [ANCHORS, *(path.read_bytes() for path in PRESETS.values())]

    def draw(self, rng) -> tuple[list[str], bytes | None]:
        experiment = self._words.experiment(rng)
        keys = [self._words.key(rng, experiment) for _ in range(few(rng))]
        chosen = {key: self._words.value(rng, experiment, key) for key in keys}
        way = rng.choices(("words", "typos", "text", "tree", "overrides"), (8, 3, 5, 2, 1))[0]
        if way in ("words", "typos"):
            chosen = dict(word.split("=") for word in experiment.split()) | chosen
        words = [f"{key}={value}" for key, value in chosen.items()]
        match way:
            case "typos":
                return [*words[:-1], mutate_text(rng, words[-1], self._words.keys)], None
            case "text":
                return [], mutate_file(rng, rng.choice(self._files), self._words.keys)
            case "tree":
                tree = mutate_tree(rng, rng.choice(self._trees))
                return words[: rng.randrange(2)], rng.choice((json.dumps, yaml.safe_dump))(tree).encode()
            case "overrides":
                return words, rng.choice((*self._files, to_yaml(rng.choice(self._trees))))
        return words, None

    def check(self, case) -> None:
        """A plan must reach the roles unchanged, and its config.yaml must give the same run."""
        (words, content), path = case, Path("given.yaml")
        path.write_bytes(content or b"")
        plan = plan_of(None if content is None else path, words)
        assert Plan.model_validate_json(plan.model_dump_json()).run == plan.run, "the roles get another plan"
        path.write_bytes(to_yaml(plan.run.model_dump(mode="json")))
        try:
            again = resolve(read_file(path))
        except BadInput as error:
            raise AssertionError(f"its config.yaml is refused: {error}") from error
        assert again.run == plan.run, "its config.yaml gives another run"
