"""Frames as roles see them, and the checks that every incoming one must pass."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from quidpro.arrays import Array
from quidpro.errors import BadFrame
from quidpro.plan import IDLE, Plan
from quidpro.v1 import play_pb2 as pb

OBSERVATION = "observation"
ACTION = "action"
# Frames of these kinds pass between an agent and the environment server; all others between peers.
ENV_KINDS = (OBSERVATION, ACTION)
# The field of `play.proto` that carries the array `action` when it holds floats.
CONTINUOUS_ACTION = "continuous_action"

BOOL, UINT8, INT32, FLOAT32 = map(np.dtype, ("?", "u1", "<i4", "<f4"))


class Messages(NamedTuple):
    """The body of a frame between peers, as in `play.proto`."""

    type: pb.ValueType = pb.VALUE_TYPE_FLOAT32
    present: bytes = b""
    values: bytes = b""


NO_MESSAGES = Messages()


@dataclass(slots=True)
class Frame:
    """One to or from the environment server has `arrays`, and one between peers mainly `messages`."""

    kind: str
    epoch: int
    step: int
    # Named as the fields in `play.proto`, and not written to once sent.
    arrays: dict[str, Array]
    last: bool = False
    messages: Messages = NO_MESSAGES


class Field(NamedTuple):
    """What a receiver expects of an array, or of one message."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    optional: bool = False
    # Its first and last numbers bound floats too.
    within: range | None = None
    # Its field in `play.proto`, if that has another name.
    sent_as: str | None = None

    @property
    def nbytes(self) -> int:
        return self.dtype.itemsize * math.prod(self.shape)


Layout = Mapping[str, Field]


def observation_layout(plan: Plan, seeds: int, agent: int) -> Layout:
    game, batch = plan.game, (seeds, plan.run.episodes)
    layout = {
        "observation": Field(np.dtype(game.observation_type), (*batch, game.observation_sizes[agent])),
        "reward": Field(FLOAT32, batch),
        "terminated": Field(BOOL, batch, optional=True),
        "truncated": Field(BOOL, batch, optional=True),
        "allowed": Field(BOOL, (*batch, game.action_counts[agent]), optional=True),
        "playing": Field(BOOL, (plan.run.agents, *batch), optional=True),
    }
    if game.local_neighbours:
        layout["neighbours"] = Field(BOOL, (plan.run.agents, *batch))
    if plan.deal_steps:
        layout["enforced"] = Field(BOOL, batch, optional=True)
    if plan.transfers:
        layout["rule"] = Field(INT32, batch, optional=True, within=range(len(plan.transfers.rules) + 1))
        layout["transfer"] = Field(FLOAT32, batch, optional=True)
    return layout


def agreement_layout(plan: Plan, seeds: int) -> Layout:
    """Of the action frame with which an agent reports its bargain, before the first observation."""
    assert plan.transfers
    batch = (seeds, plan.run.episodes)
    return {
        "rule": Field(INT32, batch, within=range(len(plan.transfers.rules) + 1)),
        "proposals": Field(INT32, (plan.run.agents, *batch)),
    }


def action_layout(plan: Plan, seeds: int, agent: int) -> Layout:
    batch, count = (seeds, plan.run.episodes), plan.game.action_counts[agent]
    if plan.game.continuous:
        return {"action": Field(FLOAT32, (*batch, count), within=range(-1, 2), sent_as=CONTINUOUS_ACTION)}
    layout = {"action": Field(INT32, batch, within=range(IDLE, count))}
    if plan.deal_steps:
        layout["deal"] = Field(INT32, (plan.run.agents, plan.deal_steps, *batch), optional=True)
    return layout


def refusal(sender: str, reason: object) -> BadFrame:
    return BadFrame(f"refused a frame from role {sender}: {reason}")


def check_turn(found: tuple[str, int, int], due: tuple[str, int, int]) -> None:
    """Both are (kind, epoch, step)."""
    if found != due:
        turn = "{!r:.40} of epoch {}, step {}".format
        raise BadFrame(f"it is the {turn(*found)}, where the {turn(*due)} was due")


def check_arrays(arrays: Mapping[str, Array], layout: Layout) -> None:
    for name, field in layout.items():
        if (array := arrays.get(name)) is None:
            if not field.optional:
                raise BadFrame(f"its {field.sent_as or name} is missing")
        elif array.dtype != field.dtype or array.shape != field.shape:
            due = f"{field.dtype}{list(field.shape)}"
            raise BadFrame(f"{name} is {array.dtype}{list(array.shape)}, not {due}")
        else:
            check_numbers(name, array, field)


def check_numbers(name: str, array: Array, field: Field) -> None:
    kind, within = field.dtype.kind, field.within
    if kind == "b":
        if array.tobytes().translate(None, b"\0\1"):
            raise BadFrame(f"{name} holds a byte that is neither 0 nor 1")
    elif (kind == "f" or within) and array.size:
        # Several times faster than `min` and `max` on a small array. Both stop at a NaN.
        lowest, highest = array.item(array.argmin()), array.item(array.argmax())
        if not math.isfinite(highest - lowest):
            raise BadFrame(f"{name} holds a number that is not finite")
        if within and not within.start <= lowest <= highest <= within.stop - 1:
            raise BadFrame(f"{name} holds a number outside {within.start} to {within.stop - 1}")
