"""The built-in games, by name."""

from env_server.games.base import Game
from env_server.games.guard import GameGuard
from quidpro.errors import BadInput
from quidpro.plugins.catalogue import Entry, locate
from quidpro.plugins.loading import guarded, is_gymnasium_id

__all__ = ["GAMES", "Game", "find_game"]

GAMES = {
    "coin": Entry("env_server.games.coin:Coin", "collect coins; taking another's costs its owner"),
    "harvest": Entry("env_server.games.harvest:Harvest", "pick apples that regrow only near other apples"),
    "cleanup": Entry("env_server.games.cleanup:CleanUp", "apples grow only while someone cleans the river"),
    "ipd": Entry("env_server.games.iterated:PrisonersDilemma", "the iterated prisoner's dilemma"),
    "pd": Entry("env_server.games.stateless:OneShotDilemma", "the prisoner's dilemma, played once"),
    "grid": Entry("env_server.games.grid:Grid", "each cell that one advances costs the other double"),
    "conflict": Entry("env_server.games.stateless:Conflict", "both gain only by taking turns to lose"),
    "public-goods": Entry("env_server.games.stateless:PublicGoods", "any number may pay into a shared pot"),
    "stag-hunt": Entry("env_server.games.iterated:StagHunt", "the iterated stag hunt"),
    "chicken": Entry("env_server.games.iterated:Chicken", "the iterated game of chicken"),
}


def find_game(name: str) -> type[Game]:
    if not is_gymnasium_id(name):
        game: type[Game] = locate("game", name, GAMES)
        if name in GAMES:
            return game
        if isinstance(game, type) and issubclass(game, Game):
            return guarded(f"game={name}", game, Game, GameGuard)
        if not callable(game):
            raise BadInput(f"game={name} is neither a Game nor a function that makes an environment")
    # Only such a game pays for the import of gymnasium.
    from env_server.adapters.factories import find_factory
    from env_server.adapters.game import pettingzoo_game

    return pettingzoo_game(name, find_factory(name))
