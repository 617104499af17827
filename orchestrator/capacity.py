"""Refuses, before anything starts, a run that would pass the wire's limits or that this machine cannot hold.

The sizes are worked out for an actor and a critic of `learner.hidden` × `learner.layers`. A learner
or protocol that keeps more than that can still run out of memory.
"""

import contextlib
import itertools
import resource
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

from orchestrator.casting import cast
from orchestrator.folder.metrics_file import FINAL_EPOCHS
from quidpro.channels import MAX_CONTROL_BYTES
from quidpro.codec import MAX_FRAME_BYTES
from quidpro.errors import BadInput
from quidpro.plan import Plan

_MB = 2**20
_FLOAT = 4
# Room for a frame's own fields and, under MQTT, its topic and seals.
_FRAME_MARGIN = 4096
# For the launchers that use this machine: the memory of what starts the workers, and of an idle worker.
_IDLE_BYTES = {"local": (220 * _MB, 30 * _MB), "compose": (0, 200 * _MB)}
# A worker keeps its state of the last few epochs, and a checkpoint is copied on its way to the disk.
_STATE_COPIES = 9
# Descriptors for logs, event loops, servers and the like.
_SPARE_FILES = 64


@dataclass(frozen=True)
class _Agent:
    """An agent's needs in bytes, for one seed."""

    # Its weights with Adam's two moments.
    state: int
    # The epoch's record, and the messages of a window.
    rollout: int
    # What it holds only while it learns.
    update: int


def check_capacity(plan: Plan, cores: int | None = None) -> None:
    """Raises `BadInput`. Lifts this process's limit on open files if it must, for its children to inherit."""
    _check_frames(plan)
    _check_checkpoints(plan, cores)
    _make_room_for_files(len(cast(plan, cores)))
    if plan.run.launcher in _IDLE_BYTES and (needed := memory_needed(plan, cores)) > (free := free_memory()):
        levers = _levers(plan, "agents", "seeds", "episodes", "game.steps", "history", "learner.hidden")
        raise BadInput(
            f"this run needs about {_size(needed)} of memory, and {_size(free)} are free. "
            f"Lower one of {levers}."
        )


def memory_needed(plan: Plan, cores: int | None = None) -> int:
    """An estimate in bytes, for all of a run's processes at their peak."""
    run, agents = plan.run, _agents(plan)
    launcher, worker = _IDLE_BYTES[run.launcher]
    updates = [agent.update for agent in agents]
    # Agents that share a process take turns to learn.
    per_seed = max(updates) if run.transport == "memory" else sum(updates)
    per_seed += sum(agent.rollout + _STATE_COPIES * agent.state for agent in agents)
    # The orchestrator holds the last rows of metrics.csv, at some 100 bytes a cell.
    per_seed += min(run.epochs, FINAL_EPOCHS) * (2 * run.agents + 12) * 100
    return launcher + worker * len(cast(plan, cores)) + run.seeds * per_seed


def free_memory() -> int:
    """What the system has available, within the limit of any container or batch job."""
    limits = [psutil.virtual_memory().available]
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            name = "memory.limit_in_bytes" if controller else "memory.max"
            for level in (Path(group), *Path(group).parents):
                # A group without a limit has no such file, or says "max".
                with contextlib.suppress(OSError, ValueError):
                    limits.append(int(Path(f"/sys/fs/cgroup/{controller}{level}", name).read_text()))
    return min(limits)


def _agents(plan: Plan) -> list[_Agent]:
    run, game = plan.run, plan.game
    rows, item = (game.steps + 1) * run.episodes, np.dtype(game.observation_type).itemsize
    faulty = bool(run.network.loss) + 3 * bool(run.network.delay_ms)
    agents = []
    for agent, (seen, actions) in enumerate(zip(game.observation_sizes, game.action_counts, strict=True)):
        inputs = run.history * (seen + actions) - actions
        peers = len(plan.peers(str(agent)))
        rollout = rows * (inputs * item + _FLOAT * (4 + actions) + peers * _FLOAT * faulty)
        rollout += run.episodes * (2 * seen * item + plan.window * peers * 4 * _FLOAT)
        options = run.member(agent).learner.options
        hidden, layers = options.get("hidden"), options.get("layers", 2)
        if not (isinstance(hidden, int) and isinstance(layers, int)):
            agents.append(_Agent(0, rollout, 0))
            continue
        weights = sum(
            (fan_in + 1) * fan_out
            for outputs in (actions, 1)
            for fan_in, fan_out in itertools.pairwise([inputs, *[hidden] * layers, outputs])
        )
        # The inputs as floats, and both networks' activations with their slopes.
        update = rows * _FLOAT * (2 * inputs + 4 * hidden * layers + 4 * actions) if run.learn else 0
        agents.append(_Agent(3 * _FLOAT * weights, rollout, update))
    return agents


def _check_frames(plan: Plan) -> None:
    run, game = plan.run, plan.game
    if run.transport == "memory":
        return
    observation = max(game.observation_sizes) * np.dtype(game.observation_type).itemsize
    # Per seed and episode: with the reward, the two ends and the neighbours; and with a bit for presence.
    frames = {
        ("seeds", "episodes"): observation + _FLOAT + 2 + run.agents * game.local_neighbours,
        ("seeds", "episodes", "network.window"): plan.window
        * (_FLOAT + 1 / 8)
        * (run.protocol.name != "none"),
    }
    for keys, per_episode in frames.items():
        if (size := run.seeds * run.episodes * int(8 * per_episode) // 8 + _FRAME_MARGIN) > MAX_FRAME_BYTES:
            raise BadInput(
                f"a frame would hold {_size(size)}, and the limit is {_size(MAX_FRAME_BYTES)}. "
                f"Lower one of {_levers(plan, *keys)}."
            )


def _check_checkpoints(plan: Plan, cores: int | None) -> None:
    states = {str(number): agent.state for number, agent in enumerate(_agents(plan))}
    for part in cast(plan, cores).values():
        size = (part.seeds.stop - part.seeds.start) * sum(states.get(role, 0) for role in part.roles)
        if size > MAX_CONTROL_BYTES - _MB:
            raise BadInput(
                f"a checkpoint would hold {_size(size)}, and the limit is {_size(MAX_CONTROL_BYTES)}. "
                f"Lower one of {_levers(plan, 'seeds', 'history', 'learner.hidden', 'learner.layers')}."
            )


def _make_room_for_files(workers: int) -> None:
    # A worker inherits two pipes for each elder one, and has a link to each.
    needed = 3 * workers + _SPARE_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or needed <= soft:
        return
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
    except (ValueError, OSError):
        raise BadInput(
            f"{workers} processes need a limit of {needed} open files, and this system allows {hard} "
            "(`ulimit -Hn`). Lower agents, or use transport=memory."
        ) from None


def _levers(plan: Plan, *keys: str) -> str:
    """Those of the keys that the run has and that can go lower, with their values."""
    settings, levers = plan.run.model_dump(mode="json"), []
    for key in keys:
        group, _, name = key.rpartition(".")
        if (value := (settings[group] if group else settings).get(name, 1)) != 1:
            levers.append(f"{key}={value}")
    return ", ".join(levers)


def _size(count: int) -> str:
    # Whole numbers, as a count that a user typed may be beyond any float.
    return f"{count // 2**30:,} GB" if count >= 100 * 2**30 else f"{(count + _MB // 2) // _MB:,} MB"
