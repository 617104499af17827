"""Writes down every message of the chosen episodes, as a line of JSON each."""

import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from quidpro.arrays import Array, Bools
from quidpro.exchange.faults import DELIVERED, Damage, Faults
from quidpro.exchange.mesh import Mesh
from quidpro.plan import ENV, Plan
from quidpro.settings import RunSettings
from quidpro.settings.selection import selects
from quidpro.wire.frames import ACTION, OBSERVATION, Frame

# In their order. An episode has one `start`, then the next four at each step; an epoch has one `finish`.
START, NEGOTIATE, ACT, OUTCOME, SHAPE, FINISH = PHASES = (
    "start", "negotiate", "act", "outcome", "shape", "finish",
)  # fmt: skip
# The fate of a message that was delivered to an agent which had its sender out of reach.
UNHEEDED = "unheeded"
# The kind of a line that is no message, but the game's picture of an episode.
BOARD = "board"

# The place of a seed among a role's, the episode, the step, the phase and the round within it.
Moment = tuple[int, int, int, str, int]

_PHASE_BY_AXES = {1: FINISH, 2: NEGOTIATE, 3: SHAPE}
_SEED_FIRST = (OBSERVATION, ACTION, "allowed")


def traced(run: RunSettings, seeds: range) -> tuple[list[int], list[int]]:
    """The places of the chosen seeds among `seeds`, and the chosen episodes."""
    trace = run.trace
    places = [place for place, seed in enumerate(seeds) if selects(trace.seeds or str(run.seed), seed)]
    return places, [episode for episode in range(run.episodes) if selects(trace.episodes or "0", episode)]


def in_order(lines: Sequence[str]) -> list[str]:
    """An epoch's lines as its episodes unfolded, whichever roles wrote them and whatever the window."""

    def place(line: str) -> tuple[Any, ...]:
        said = json.loads(line)
        moment = (said["episode"] or 0, said["step"] or 0, PHASES.index(said["phase"]), said["round"])
        ends = [(len(role or ""), role or "") for role in (said["sender"], said["receiver"])]
        return said["seed"], said["phase"] == FINISH, moment, said["kind"], ends

    return sorted(lines, key=place)


class Tracer:
    """One role's part of the trace of one epoch. A message between peers is noted by its receiver."""

    def __init__(self, plan: Plan, seeds: range, mesh: Mesh, epoch: int) -> None:
        self._seeds, self._mesh, self._epoch = seeds, mesh, epoch
        self._places, self._episodes = traced(plan.run, seeds)
        self.set_slots(0, 1)

    @classmethod
    def if_wanted(cls, plan: Plan, seeds: range, mesh: Mesh, epoch: int) -> Tracer | None:
        return cls(plan, seeds, mesh, epoch) if selects(plan.run.trace.epochs, epoch) else None

    def set_slots(self, step: int, axes: int) -> None:
        """The rounds to come begin at `step`, and have slots of that many axes."""
        self._step, self._phase, self._round = step, _PHASE_BY_AXES[axes], 0
        self._sent: str | None = None

    def sent(self, kind: str) -> None:
        # An exchange is one round, and so is either half alone: a third party counts as its agents do.
        self._round += 1
        self._sent = kind

    def received(
        self,
        kind: str,
        senders: Sequence[str],
        values: Array,
        present: Bools,
        reach: Bools | None,
        faults: Faults,
        damage: Damage,
    ) -> None:
        """A round between peers, before anything is dropped. The arrays are [sender, *slots]."""
        self._round += kind != self._sent
        self._sent = None
        axes = present.ndim - 1
        steps = present.shape[1] if self._phase == SHAPE else 1
        for seed, episode in self._slots([0] if self._phase == FINISH else self._episodes):
            for step, sender in np.ndindex(steps, len(senders)):
                slot = (sender, step, seed, episode)
                index = (sender, seed) if axes == 1 else (sender, *slot[-axes:])
                if not present[index]:
                    continue
                fate = faults.fate(damage, slot)
                if fate == DELIVERED and reach is not None and not reach[index]:
                    fate = UNHEEDED
                delay = {} if damage.delays_ms is None else {"delay_ms": round(damage.delays_ms[slot], 3)}
                moment = (seed, episode, self._step + step, self._phase, self._round)
                self._note(
                    moment, senders[sender], self._mesh.role, kind, _plain(values[index]), fate, **delay
                )

    def frame(self, sender: str, receiver: str, frame: Frame, where: Bools) -> None:
        """An observation or an action, which the server notes. Outside `where`, a frame holds padding."""
        for seed, episode in self._slots(self._episodes):
            if not where[seed, episode]:
                continue
            fields = {
                name: _plain(array[seed, episode] if name in _SEED_FIRST else array[..., seed, episode])
                for name, array in frame.arrays.items()
            }
            # A frame has a flag such as `terminated` only if it holds in some slot, perhaps another seed's.
            value = {name: field for name, field in fields.items() if field is not False}
            for name in value.keys() & ("allowed", "playing"):
                if all(value[name]) or not any(value[name]):
                    del value[name]
            moment = (
                _after(frame.step, seed, episode) if sender == ENV else (seed, episode, frame.step, ACT, 1)
            )
            self._note(moment, sender, receiver, frame.kind, value, DELIVERED)

    def boards(self, steps: int, board: Callable[[int, int], object], where: Bools) -> None:
        """The game's pictures after that many steps, if it has any."""
        for seed, episode in self._slots(self._episodes):
            if where[seed, episode] and (picture := board(seed, episode)):
                self._note(_after(steps, seed, episode), ENV, None, BOARD, picture, None)

    def _slots(self, episodes: Sequence[int]) -> Iterator[tuple[int, int]]:
        return itertools.product(self._places, episodes)

    def _note(
        self,
        moment: Moment,
        sender: str,
        receiver: str | None,
        kind: str,
        value: Any,
        fate: str | None,
        **more: float,
    ) -> None:
        seed, episode, step, phase, round_number = moment
        line = {
            "seed": self._seeds[seed],
            "epoch": self._epoch,
            "episode": None if phase == FINISH else episode,
            "step": None if phase == FINISH else step,
            "phase": phase,
            "round": round_number,
            "sender": sender,
            "receiver": receiver,
            "kind": kind,
            "fate": fate,
            **more,
            "value": value,
        }
        self._mesh.meter.trace.append(json.dumps(line, separators=(",", ":")))


def _after(steps: int, seed: int, episode: int) -> Moment:
    """The moment at which that many steps have been played."""
    return (seed, episode, steps - 1, OUTCOME, 1) if steps else (seed, episode, 0, START, 1)


def _plain(values: Array) -> Any:
    """As Python numbers, each float with the fewest digits that tell it apart."""
    return (values.astype(str).astype(float) if values.dtype.kind == "f" else values).tolist()
