"""One episode of a run's trace."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from orchestrator.storage.files import natural_order, parsing
from orchestrator.storage.results import Run
from quidpro.errors import BadInput
from quidpro.exchange.trace import FINISH, OUTCOME
from quidpro.plan import ENV
from quidpro.settings.selection import parse_selection, selects
from quidpro.wire.frames import ACTION, OBSERVATION

Line = dict[str, Any]

# A longer message is described by its size.
_MOST_NUMBERS_SHOWN = 4


@dataclass(frozen=True)
class Episode:
    title: str
    agents: list[str]
    # The lines of each step, in their order.
    steps: dict[int, list[Line]]
    # The talk at the epoch's end.
    finish: list[Line]
    deviants: dict[str, str]
    background_kinds: tuple[str, ...]

    def roles(self, lines: Iterable[Line]) -> list[str]:
        """The agents, then the third parties that these lines name."""
        named = {line[end] for line in lines for end in ("sender", "receiver")}
        return [*self.agents, *sorted(named - {None, ENV, *self.agents}, key=natural_order)]

    def chosen(self, steps: str) -> list[int]:
        """The steps that a selection such as `0-2` takes."""
        try:
            selection = parse_selection(steps)
        except ValueError as error:
            raise BadInput(f"--steps {steps}: {error}") from None
        if not (chosen := [step for step in self.steps if selects(selection, step)]):
            raise BadInput(f"--steps {steps}: the episode has steps 0 to {max(self.steps)}")
        return chosen

    def actions(self, step: int) -> dict[str, int]:
        return {
            line["sender"]: line["value"]["action"] for line in self.steps[step] if line["kind"] == ACTION
        }

    def rewards(self, step: int) -> dict[str, float]:
        told = (line for line in self.steps[step] if (line["kind"], line["phase"]) == (OBSERVATION, OUTCOME))
        return {line["receiver"]: line["value"]["reward"] for line in told}


def read_episode(
    run: Run, epoch: int | None = None, seed: int | None = None, episode: int | None = None
) -> Episode:
    """Where a number is not given, the first that was traced."""
    files = {
        int(path.stem.removeprefix("epoch-")): path for path in run.path.glob("trace/epoch-*[0-9].jsonl")
    }
    if not files:
        raise BadInput(
            f"{run.path} has no trace. Train with trace.epochs=1, say, or trace the trained agents with "
            f"`quidpro eval {run.path} trace.epochs=1`."
        )
    epoch = _choose("epoch", epoch, files)
    with parsing(files[epoch]), files[epoch].open("rb") as file:
        lines = [json.loads(line) for line in file]
    seed = _choose("seed", seed, {line["seed"] for line in lines})
    episode = _choose("episode", episode, {line["episode"] for line in lines} - {None})
    steps: defaultdict[int, list[Line]] = defaultdict(list)
    for line in lines:
        if (line["seed"], line["episode"]) == (seed, episode):
            steps[line["step"]].append(line)
    config = run.config
    agents = list(map(str, range(config["agents"])))
    return Episode(
        f"{config['protocol']} on {config['game']}: epoch {epoch}, seed {seed}, episode {episode}",
        agents,
        dict(steps),
        [line for line in lines if (line["seed"], line["phase"]) == (seed, FINISH)],
        {agent: config[f"deviants.{agent}"] for agent in agents if f"deviants.{agent}" in config},
        run.display.background_kinds,
    )


def brief(value: Any) -> str:
    """A message's content in a few characters."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value + 0:+.3g}"
    if isinstance(value, dict):
        return ", ".join(name if field is True else f"{name} {brief(field)}" for name, field in value.items())
    if isinstance(value, list):
        size = np.size(value)
        return f"[{' '.join(map(brief, value))}]" if size <= _MOST_NUMBERS_SHOWN else f"[{size:,} numbers]"
    return str(value)


def _choose(name: str, wanted: int | None, traced: Iterable[int]) -> int:
    numbers = sorted(traced)
    if wanted is not None and wanted not in numbers:
        listed = ", ".join(map(str, numbers[:20])) + ", ..." * (len(numbers) > 20)
        raise BadInput(f"--{name} {wanted}: the trace has only {name} {listed}")
    return numbers[0] if wanted is None else wanted
