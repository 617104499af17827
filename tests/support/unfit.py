"""Protocols that give no result. Workers import this file, so it imports little."""

from quidpro import BadInput, Protocol


class Broken(Protocol):
    async def shape(self, window):
        raise ValueError("<b>out | of luck")


class Picky(Protocol):
    @classmethod
    def check(cls, settings, plan):
        raise BadInput("it needs a board")
