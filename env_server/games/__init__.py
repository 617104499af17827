"""The built-in games, by name."""

from env_server.games.base import Game
from quidpro.catalogue import Entry, locate

GAMES = {
    "coin": Entry("env_server.games.coin:Coin", "collect coins; taking another's costs its owner"),
    "ipd": Entry("env_server.games.iterated:PrisonersDilemma", "the iterated prisoner's dilemma"),
}


def find_game(name: str) -> type[Game]:
    game: type[Game] = locate("game", name, GAMES)
    return game
