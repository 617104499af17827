"""Frames as roles see them, and the checks that every incoming one must pass."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from quidpro.arrays import Array
from quidpro.errors import BadFrame
from quidpro.plan import IDLE, Plan

OBSERVATION = "observation"
ACTION = "action"
# Frames of these kinds pass between an agent and the environment server; all others between peers.
ENV_KINDS = (OBSERVATION, ACTION)

BOOL, UINT8, INT32, FLOAT32 = map(np.dtype, ("?", "u1", "<i4", "<f4"))


@dataclass(slots=True)
class Frame:
    """The arrays are named as the fields in `play.proto`, and are not written to once sent.

    A frame between peers has `values`, a row for each message, unless it holds no message,
    and `present`, which says whose they are, unless every slot has one.
    """

    kind: str
    epoch: int
    step: int
    arrays: dict[str, Array]
    last: bool = False


class Field(NamedTuple):
    """What a receiver expects of an array. A first dimension of -1 stands for any number of rows."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    optional: bool = False
    within: range | None = None


Layout = Mapping[str, Field]


def observation_layout(plan: Plan, seeds: int, agent: int) -> Layout:
    game, batch = plan.game, (seeds, plan.run.episodes)
    layout = {
        "observation": Field(np.dtype(game.observation_type), (*batch, game.observation_sizes[agent])),
        "reward": Field(FLOAT32, batch),
        "terminated": Field(BOOL, batch, optional=True),
        "truncated": Field(BOOL, batch, optional=True),
    }
    if game.local_neighbours:
        layout["neighbours"] = Field(BOOL, (plan.run.agents, *batch))
    if plan.deal_steps:
        layout["enforced"] = Field(BOOL, batch, optional=True)
    return layout


def action_layout(plan: Plan, seeds: int, agent: int) -> Layout:
    batch = (seeds, plan.run.episodes)
    layout = {"action": Field(INT32, batch, within=range(IDLE, plan.game.action_counts[agent]))}
    if plan.deal_steps:
        layout["deal"] = Field(INT32, (plan.run.agents, plan.deal_steps, *batch), optional=True)
    return layout


def messages_layout(slots: tuple[int, ...], message: Field) -> Layout:
    return {
        "present": Field(BOOL, slots, optional=True),
        "values": Field(message.dtype, (-1, *message.shape), optional=True, within=message.within),
    }


def check_turn(found: tuple[str, int, int], due: tuple[str, int, int]) -> None:
    """Both are (kind, epoch, step)."""
    if found != due:
        turn = "{!r:.40} of epoch {}, step {}".format
        raise BadFrame(f"it is the {turn(*found)}, where the {turn(*due)} was due")


def check_arrays(arrays: Mapping[str, Array], layout: Layout) -> None:
    for name, (dtype, shape, optional, within) in layout.items():
        array = arrays.get(name)
        if array is None:
            if not optional:
                raise BadFrame(f"its {name} is missing")
            continue
        if shape[0] == -1:
            present = arrays.get("present")
            rows = math.prod(layout["present"].shape) if present is None else np.count_nonzero(present)
            shape = (int(rows), *shape[1:])
        if array.dtype != dtype or array.shape != shape:
            raise BadFrame(f"{name} is {array.dtype}{list(array.shape)}, not {dtype}{list(shape)}")
        if dtype == FLOAT32 and np.count_nonzero(np.isfinite(array)) < array.size:
            raise BadFrame(f"{name} holds a number that is not finite")
        if within and array.size and not within.start <= array.min() <= array.max() < within.stop:
            raise BadFrame(f"{name} holds a number outside {within.start} to {within.stop - 1}")
