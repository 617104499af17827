"""What each agent of a plan will hold and send, worked out without building it."""

from dataclasses import dataclass

import numpy as np

from agent_node.learners import find_learner_settings
from agent_node.learners.base import LearnerSettings
from agent_node.protocols import find_protocol
from agent_node.seat import Spaces
from agent_node.spaces import learner_spaces
from quidpro.arrays import FLOAT_BYTES
from quidpro.plan import Plan


@dataclass(frozen=True)
class Footprint:
    """One agent's needs in bytes, for one seed."""

    # The learner's part of a checkpoint.
    state: int
    # The epoch's record, and the messages of a round from all its peers.
    rollout: int
    # What it holds only while it learns.
    update: int
    # The largest frame between it and the server or a peer, and the largest that it sends a third party.
    frame: int
    third_party_frame: int


def footprints(plan: Plan) -> list[Footprint]:
    return [_footprint(plan, agent) for agent in range(plan.run.agents)]


def _footprint(plan: Plan, agent: int) -> Footprint:
    run, game, member = plan.run, plan.game, plan.run.member(agent)
    seen, actions = game.observation_sizes[agent], game.action_counts[agent]
    item, peers = np.dtype(game.observation_type).itemsize, len(plan.peers(str(agent)))
    spaces = learner_spaces(game, agent, Spaces(seen, actions), run.history)
    protocol = find_protocol(run.protocol.name)
    learner = find_learner_settings(member.learner.name)(**member.learner.options)
    state, update = learner.memory_bytes(plan, spaces) if isinstance(learner, LearnerSettings) else (0, 0)
    settings = protocol.Settings(**member.protocol.options)
    # With a bit for each number, to say whether it was sent.
    peer_frame, third_party_frame = (
        size(settings, plan, spaces) * 33 // 32 for size in (protocol.round_bytes, protocol.third_party_bytes)
    )

    # With the reward, two flags for the episode's end, and who is within reach.
    observation = run.episodes * (seen * item + FLOAT_BYTES + 2 + run.agents * game.local_neighbours)
    delayed = bool(run.network.delay_ms or run.network.stragglers.delay_ms)
    # Drawn for every message of the epoch.
    fates = peers * (3 * bool(run.network.loss) + 24 * delayed)
    # Who was told what is kept until the epoch's end, for the count of messages.
    told = (peers + 2) * bool(peer_frame)
    # Any game may turn out to have masks. Each action has a byte of mask, and noise for sampling.
    row = spaces.observation_size * item + 4 * FLOAT_BYTES + (1 + FLOAT_BYTES) * actions + fates + told
    return Footprint(
        state=state * protocol.learner_count(settings),
        rollout=(game.steps + 1) * run.episodes * row
        + 2 * observation
        + 3 * (peers * peer_frame + third_party_frame),
        update=update * run.learn,
        frame=max(observation, peer_frame),
        third_party_frame=third_party_frame,
    )
