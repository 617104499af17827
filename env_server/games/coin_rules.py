"""Coin's step and view, compiled: in numpy they are some thirty small calls.

Arrays are [agent, seed, episode] or [seed, episode], and places are cells, counted row by row.
"""

from quidpro.arrays import Array, Floats, Ints
from quidpro.compiled import kernel


@kernel("void(i8[:, :, ::1], i8[:, ::1], i8[:, ::1], i8[:, :, :], i8, i8[:, ::1], f4[:, :, ::1])")
def collect(
    positions: Ints, coin: Ints, owner: Ints, respawn: Ints, cells: int, pickups: Ints, rewards: Floats
) -> None:
    """Fills `rewards`, and adds to each seed's `pickups`: all, and those by the owner.

    A coin that is taken jumps `respawn[0]` cells on, and then belongs to `respawn[1]`.
    """
    agents, seeds, episodes = positions.shape
    for seed in range(seeds):
        for episode in range(episodes):
            at, collectors = (seed, episode), 0
            for agent in range(agents):
                rewards[agent, seed, episode] = collects = positions[agent, seed, episode] == coin[at]
                collectors += collects
            if collectors:
                own = int(positions[owner[at], seed, episode] == coin[at])
                rewards[owner[at], seed, episode] -= 2 * (collectors - own)
                pickups[0, seed] += collectors
                pickups[1, seed] += own
                coin[at] = (coin[at] + respawn[0, seed, episode]) % cells
                owner[at] = respawn[1, seed, episode]


@kernel("void(i8[:, :, ::1], i8[:, ::1], i8[:, ::1], i8[::1], b1, u1[:, :, :, ::1])")
def mark(positions: Ints, coin: Ints, owner: Ints, in_plane: Ints, centred: bool, planes: Array) -> None:
    """Marks each agent's four planes: itself, the number of others, its own coin, and another's coin."""
    agents, seeds, episodes = positions.shape
    plane = planes.shape[3] // 4
    for observer in range(agents):
        for seed in range(seeds):
            for episode in range(episodes):
                own = in_plane[positions[observer, seed, episode]]
                # Takes the observer to the middle. Its own mark stays, to tell it where the walls are.
                shift = plane // 2 - own if centred else 0
                planes[observer, seed, episode, own] = 1
                for other in range(agents):
                    if other != observer:
                        place = in_plane[positions[other, seed, episode]] + shift
                        planes[observer, seed, episode, plane + place] += 1
                first = (2 if owner[seed, episode] == observer else 3) * plane
                planes[observer, seed, episode, first + in_plane[coin[seed, episode]] + shift] = 1
