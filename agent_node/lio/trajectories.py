"""An agent's epoch as one message, [seed, step, episode, feature + action], which is lost only as a whole.

Each observation is followed by a mark for each action. A step that the agent did not play is all zeros.
"""

import numpy as np

from agent_node.rollout import Rollout
from quidpro.arrays import Array

FORBIDDEN, ALLOWED, TAKEN = range(3)


def trajectory_of(rollout: Rollout, action_count: int) -> Array:
    observations = rollout.observations[:-1]
    allowed = ALLOWED if rollout.allowed is None else rollout.allowed
    marks = np.where(rollout.actions[..., None] == np.arange(action_count), TAKEN, allowed)
    trajectory = np.concatenate([observations, marks.astype(observations.dtype)], axis=-1)
    trajectory[~rollout.active] = 0
    return trajectory.swapaxes(0, 1)
