"""What a learner sees: the game's observation, then its protocol's additions, then its history."""

import math

import numpy as np

from agent_node.seat import Spaces
from quidpro.arrays import Ints
from quidpro.plan import GameSpec


def learner_spaces(game: GameSpec, agent: int, extended: Spaces, history: int) -> Spaces:
    """`extended` is what the protocol made of the game's spaces. The layout is that of `Rollout.see`."""
    stride = extended.observation_size + extended.action_count
    size, planes = history * stride - extended.action_count, _game_planes(game, agent)
    if planes is None or planes.size > extended.observation_size:
        return Spaces(size, extended.action_count, None, game.continuous)
    planes = np.concatenate([planes + stride * age for age in range(history)])
    # Every other feature fills a plane of its own.
    others = np.setdiff1d(np.arange(size), planes)[:, None, None]
    planes = np.concatenate([planes, np.broadcast_to(others, (len(others), *planes.shape[1:]))])
    return Spaces(size, extended.action_count, planes, game.continuous)


def _game_planes(game: GameSpec, agent: int) -> Ints | None:
    if game.observation_shapes is None or len(shape := game.observation_shapes[agent]) < 2:
        return None
    features = np.arange(math.prod(shape)).reshape(shape)
    if game.channels_last and len(shape) > 2:
        features = np.moveaxis(features, -1, -3)
    return features.reshape(-1, *features.shape[-2:])
