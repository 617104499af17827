"""The environment server and its games. The names here are all that the author of a `Game` needs."""

from env_server.games.base import Game, Outcome
from quidpro.errors import BadInput
from quidpro.plan import IDLE, GameSpec

__all__ = ["IDLE", "BadInput", "Game", "GameSpec", "Outcome"]
