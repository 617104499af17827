"""What each agent of a plan will hold and send, worked out without building it.

The built-in learners are known by their `hidden` and `layers`. A user's own may need more.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from quidpro.plan import Plan

_FLOAT = 4


@dataclass(frozen=True)
class Footprint:
    """One agent's needs in bytes, for one seed."""

    # Its weights, with Adam's two moments.
    state: int
    # The epoch's record, and the messages of a round from all its peers.
    rollout: int
    # What it holds only while it learns.
    update: int
    # The largest frame that it gets or sends.
    frame: int


def footprints(plan: Plan) -> list[Footprint]:
    return [_footprint(plan, agent) for agent in range(plan.run.agents)]


def _footprint(plan: Plan, agent: int) -> Footprint:
    run, game, member = plan.run, plan.game, plan.run.member(agent)
    seen, actions = game.observation_sizes[agent], game.action_counts[agent]
    item, peers = np.dtype(game.observation_type).itemsize, len(plan.peers(str(agent)))
    inputs, rows = run.history * (seen + actions) - actions, (game.steps + 1) * run.episodes
    hidden, layers = member.learner.options.get("hidden"), member.learner.options.get("layers")
    widths = [hidden] * layers if isinstance(hidden, int) and isinstance(layers, int) else None

    def weights(inputs: int, *outputs: int) -> int:
        """The bytes of a network for each number of outputs."""
        shapes = [] if widths is None else [[inputs, *widths, last] for last in outputs]
        return _FLOAT * sum((i + 1) * o for sizes in shapes for i, o in itertools.pairwise(sizes))

    # With the reward, two flags for the episode's end, and who is within reach.
    observation = run.episodes * (seen * item + _FLOAT + 2 + run.agents * game.local_neighbours)
    networks, passes = weights(inputs, actions, 1), 1
    # A round holds a message for each of so many steps, or else weights.
    message, steps, shared = _FLOAT, plan.window, 0
    if run.protocol.name == "none":
        message = 0
    elif run.protocol.name == "dcl":
        plan_steps = member.protocol.options["plan_steps"]
        # Every agent models every agent's critic and commitments, and reports a whole epoch in one frame.
        party = weights(inputs + run.agents * plan_steps * actions, 1, 2)
        networks = weights(inputs, *[actions**plan_steps] * 2) + run.agents * party
        passes, steps = 2 + run.agents, game.steps
        if run.learn and not member.protocol.options["decentralized"]:
            shared, message = party, message if game.public and run.history == 1 else inputs * item
    # With a bit for each slot, to say whether it is filled.
    peer_frame = max(shared, steps * run.episodes * (8 * message + bool(message)) // 8)

    # Drawn for every message of the epoch.
    fates = peers * (3 * bool(run.network.loss) + 24 * bool(run.network.delay_ms))
    # Who was told what is kept until the epoch's end, for the count of messages.
    told = (peers + 2) * bool(message)
    record = rows * (inputs * item + _FLOAT * (4 + actions) + fates + told)
    # A pass over the epoch keeps its inputs, and its activations with their slopes.
    update = passes * rows * _FLOAT * (inputs + 2 * sum(widths) + 4 * actions) if widths is not None else 0
    return Footprint(
        state=3 * networks,
        rollout=record + 2 * observation + 3 * peers * peer_frame,
        update=update * run.learn,
        frame=max(observation, peer_frame),
    )
