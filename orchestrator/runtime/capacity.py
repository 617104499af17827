"""Refuses a run that would pass the wire's limits or that this machine cannot hold, before it starts."""

import contextlib
import math
import resource
from pathlib import Path

import psutil

from agent_node.protocols import find_protocol
from orchestrator.launchers import find_launcher
from orchestrator.launchers.base import IdleMemory
from orchestrator.runtime.footprint import footprints
from orchestrator.runtime.placement import place_roles
from orchestrator.storage.metrics_reader import FINAL_EPOCHS
from quidpro.errors import BadInput
from quidpro.exchange.uplink import link_bytes, transmission_s
from quidpro.plan import Plan
from quidpro.wire.channels import MAX_CONTROL_BYTES
from quidpro.wire.codec import MAX_FRAME_BYTES

_MB = 2**20
# Room for a frame's own fields and, under MQTT, its topic and seals.
_FRAME_MARGIN = 4096
# What a frame's own fields and its transport usually add.
_HEADER_BYTES = 64
# A worker keeps its state of the last few epochs, and a checkpoint is copied on its way to the disk.
_STATE_COPIES = 12
# Descriptors for logs, event loops, servers and the like.
_SPARE_FILES = 64
# The server waits through all the rounds of a step, of which up to so many have the largest frames.
_LARGE_ROUNDS = 3


def check_capacity(plan: Plan, cores: int | None = None) -> None:
    """Raises `BadInput`. Lifts this process's limit on open files if it must, for its children to inherit."""
    _check_frames(plan)
    _check_uplinks(plan)
    _check_checkpoints(plan, cores)
    _make_room_for_files(len(place_roles(plan, cores)))
    on_this_machine = find_launcher(plan.run.launcher).idle_memory is not None
    if on_this_machine and (needed := memory_needed(plan, cores)) > (free := free_memory()):
        reducible = _reducible(plan, "agents", "seeds", "episodes", "game.steps", "history", "learner.hidden")
        raise BadInput(
            f"this run needs about {_size(needed)} of memory, and {_size(free)} are free. "
            f"Lower one of {reducible}."
        )


def memory_needed(plan: Plan, cores: int | None = None) -> int:
    """An estimate in bytes, for all of a run's processes at their peak."""
    run, agents = plan.run, footprints(plan)
    idle = find_launcher(run.launcher).idle_memory or IdleMemory(0, 0)
    updates = [agent.update for agent in agents]
    # Agents that share a process take turns to learn.
    per_seed = max(updates) if run.transport == "memory" else sum(updates)
    per_seed += sum(agent.rollout + _STATE_COPIES * agent.state for agent in agents)
    # The orchestrator holds the last rows of metrics.csv, at some 100 bytes a cell.
    per_seed += min(run.epochs, FINAL_EPOCHS) * (2 * run.agents + 12) * 100
    return (idle.launcher + idle.each_worker * len(place_roles(plan, cores))) * _MB + run.seeds * per_seed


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


def _check_frames(plan: Plan) -> None:
    largest = max(max(agent.frame, agent.third_party_frame) for agent in footprints(plan))
    size = plan.run.seeds * largest + _FRAME_MARGIN
    if size > MAX_FRAME_BYTES and plan.run.transport != "memory":
        keys = find_protocol(plan.run.protocol.name).size_keys
        raise BadInput(
            f"a frame would hold {_size(size)}, and the limit is {_size(MAX_FRAME_BYTES)}. "
            f"Lower one of {_reducible(plan, 'seeds', 'episodes', *keys)}."
        )


def _check_uplinks(plan: Plan) -> None:
    run, mbps = plan.run, plan.run.network.bandwidth_mbps
    if not mbps:
        return
    agents = footprints(plan)

    def seconds(frames: int, size: int) -> float:
        return transmission_s(frames * link_bytes(run.seeds * size + _HEADER_BYTES, encrypted=True), mbps)

    # No role has more links than the server, which has one to each agent.
    step_s = seconds(run.agents, max(agent.frame for agent in agents))
    third_party_s = seconds(len(plan.third_parties), max(agent.third_party_frame for agent in agents))
    round_s = max(step_s, third_party_s)
    if (needed_s := math.ceil(_LARGE_ROUNDS * step_s + third_party_s)) > run.timeout_s:
        raise BadInput(
            f"network.bandwidth_mbps: at {mbps:g} Mbit/s a round may take {round_s:,.1f} s, and roles "
            f"would be taken for lost; set timeout_s to {needed_s} or more"
        )


def _check_checkpoints(plan: Plan, cores: int | None) -> None:
    states = {str(number): agent.state for number, agent in enumerate(footprints(plan))}
    for shard in place_roles(plan, cores).values():
        size = shard.size * sum(states.get(role, 0) for role in shard.roles)
        if size > MAX_CONTROL_BYTES - _MB:
            raise BadInput(
                f"a checkpoint would hold {_size(size)}, and the limit is {_size(MAX_CONTROL_BYTES)}. "
                f"Lower one of {_reducible(plan, 'seeds', 'history', 'learner.hidden', 'learner.layers')}."
            )


def _make_room_for_files(workers: int) -> None:
    # A worker inherits two pipes for each elder one, and has a link to each.
    needed = 3 * workers + _SPARE_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or needed <= soft:
        return
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
    except ValueError, OSError:
        raise BadInput(
            f"{workers} processes need a limit of {needed} open files, and this system allows {hard} "
            "(`ulimit -Hn`). Lower agents, or use transport=memory."
        ) from None


def _reducible(plan: Plan, *keys: str) -> str:
    """Those of the keys that the run has and that can go lower, with their values."""
    settings, reducible = plan.run.model_dump(mode="json"), []
    for key in keys:
        group, _, name = key.rpartition(".")
        if (value := (settings[group] if group else settings).get(name, 1)) != 1:
            reducible.append(f"{key}={value}")
    return ", ".join(reducible)


def _size(count: int) -> str:
    # Whole numbers, as a count that a user typed may be beyond any float.
    return f"{count // 2**30:,} GB" if count >= 100 * 2**30 else f"{(count + _MB // 2) // _MB:,} MB"
