"""What a run's game and protocol ask to have shown. The summary keeps it, so a reader imports no plugin."""

from typing import NamedTuple

from agent_node.protocols import Protocol
from env_server.games import Game


class Display(NamedTuple):
    headlines: tuple[str, ...]
    curves: tuple[str, ...]
    policy_panels: dict[str, str]
    background_kinds: tuple[str, ...]


def display_of(game: type[Game], protocol: type[Protocol]) -> Display:
    return Display(
        headlines=(*game.headlines, *protocol.headlines),
        curves=(*game.curves, *protocol.curves),
        policy_panels=protocol.policy_panels,
        background_kinds=tuple(protocol.background_kinds),
    )
