"""The agent: its loop, the protocols that it speaks and the learners that train it.

The names here are all that the author of a protocol or a learner needs, and none imports torch.
"""

from agent_node.learners.base import Learner
from agent_node.protocols.base import Protocol, Window
from agent_node.protocols.tokens import TokenProtocol
from agent_node.rollout import Rollout
from agent_node.seat import Spaces
from quidpro.arrays import ratio, total_per_seed
from quidpro.errors import BadInput
from quidpro.plan import IDLE

__all__ = [
    "IDLE",
    "BadInput",
    "Learner",
    "Protocol",
    "Rollout",
    "Spaces",
    "TokenProtocol",
    "Window",
    "ratio",
    "total_per_seed",
]
