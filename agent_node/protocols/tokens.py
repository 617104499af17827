"""The request and the response that MATE and its descendants share."""

from collections.abc import Callable

import numpy as np

from agent_node.protocols.base import Protocol
from quidpro.arrays import Bools, Floats
from quidpro.inbox import Inbox

REQUEST = "request"
RESPONSE = "response"


class TokenProtocol(Protocol):
    windowed = True

    async def request(self, token: Floats | float, where: Bools) -> Inbox:
        """Offers the neighbours a token, and returns their offers."""
        return await self.peers.exchange(REQUEST, token, where)

    async def respond(self, requests: Inbox, answers: Floats) -> Inbox:
        """Answers every request, [peer, step, seed, episode], and returns the answers to one's own."""
        return await self.peers.exchange(RESPONSE, answers, requests.arrived, each=True)


def verdict(improvement: Callable[[Floats], Floats], rewards: Floats) -> Floats:
    """+1 where the rewards are an improvement, and −1 elsewhere."""
    return np.where(improvement(rewards) >= 0, np.float32(1), np.float32(-1))
