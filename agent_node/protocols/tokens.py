"""The request and the response that MATE and its descendants share, and the ways to cheat at them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from agent_node.protocols.base import Protocol
from agent_node.seat import Seat
from quidpro.arrays import Array, Bools, Floats
from quidpro.exchange.inbox import Inbox
from quidpro.exchange.peers import Peers

IMPROVEMENT = "improvement"
REQUEST = "request"
RESPONSE = "response"

_VERDICTS: Floats = np.array([-1, 1], np.float32)


class Deviation(NamedTuple):
    """How an agent departs from its protocol: the kinds of message that it treats in each way."""

    withholds: tuple[str, ...] = ()
    ignores: tuple[str, ...] = ()
    negates: tuple[str, ...] = ()
    # Withholds and ignores every kind.
    silent: bool = False


DEVIANTS = {
    "silent": Deviation(silent=True),
    "no-requests": Deviation(withholds=(REQUEST,)),
    "no-responses": Deviation(withholds=(RESPONSE,)),
    "ignores-responses": Deviation(ignores=(RESPONSE,)),
    # A response, too, says whether the responder's reward is an improvement.
    "liar": Deviation(negates=(IMPROVEMENT, RESPONSE)),
}


class TokenProtocol(Protocol):
    """A subclass that holds its rounds through these methods has every deviant."""

    windowed = True
    deviants = tuple(DEVIANTS)
    background_kinds = (IMPROVEMENT,)

    def __init__(self, settings: Any, seat: Seat, peers: Peers) -> None:
        super().__init__(settings, seat, peers)
        self.deviation = DEVIANTS.get(seat.deviant or "", Deviation())
        # The slots in which this agent has sent a request that is yet to be answered.
        self._asked: Bools | None = None

    async def request(self, token: Floats | float, where: Bools) -> Inbox:
        """Offers the neighbours a token, and returns their offers."""
        self._asked = np.zeros((), bool) if REQUEST in self.deviation.withholds else where
        return await self.exchange(REQUEST, token, where)

    async def respond(self, requests: Inbox, answers: Floats, limit: Floats | float = np.inf) -> Inbox:
        """Answers every request, [peer, step, seed, episode], and returns the answers to one's own.

        A peer may send anything, so an answer counts only where one asked, and for at most ±`limit`.
        """
        responses = await self.exchange(RESPONSE, answers, requests.arrived, each=True)
        if self._asked is not None:
            responses.arrived &= self._asked
            limit, self._asked = np.where(self._asked, limit, 0), None
        return clipped(responses, -limit, limit)

    async def exchange(
        self, kind: str, values: Array | float, where: Bools | None = None, *, each: bool = False
    ) -> Inbox:
        """`peers.exchange`, with this agent's deviation applied. A deviant still holds every round."""
        deviation = self.deviation
        if deviation.silent or kind in deviation.withholds:
            where = np.zeros((), bool)
        inbox = await self.peers.exchange(
            kind, -values if kind in deviation.negates else values, where, each=each
        )
        if deviation.silent or kind in deviation.ignores:
            return Inbox(np.zeros_like(inbox.values), np.zeros_like(inbox.arrived))
        return inbox


def clipped(inbox: Inbox, low: Floats | float, high: Floats | float) -> Inbox:
    """Brings every message within the bounds, in place."""
    np.minimum(np.maximum(inbox.values, low), high, out=inbox.values, casting="unsafe")
    return inbox


def verdict(improvement: Callable[[Floats], Floats], rewards: Floats) -> Floats:
    """+1 where the rewards are an improvement, and −1 elsewhere."""
    return _VERDICTS.take(improvement(rewards) >= 0)
