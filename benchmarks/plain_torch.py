"""The baseline for a user's module: independent actor-critics on Coin, as one plain torch loop.

It is the algorithm of `quidpro run protocol=none`, on the same batched game, for one seed on one thread.
`python plain_torch.py MODULE:FACTORY EPOCHS` prints the milliseconds that an epoch takes.
"""

import pkgutil
import sys
import time

import numpy as np
import torch
from torch import nn

from env_server.games.coin import Coin
from quidpro import Dice

AGENTS, EPISODES = 4, 10


def descend(network: nn.Module, optimiser: torch.optim.Optimizer, loss: torch.Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(network.parameters(), 1)
    optimiser.step()


def train(factory_name: str, epochs: int) -> float:
    torch.set_num_threads(1)
    game, factory = Coin(Coin.Settings(), AGENTS), pkgutil.resolve_name(factory_name)
    shape, steps = game.spec.observation_shapes[0], game.spec.steps
    actors, critics = ([factory(shape, outputs) for _ in range(AGENTS)] for outputs in (4, 1))
    optimisers = {network: torch.optim.Adam(network.parameters(), 1e-3) for network in actors + critics}
    observations = torch.zeros(AGENTS, steps, EPISODES, *shape)
    actions = torch.zeros(AGENTS, steps, EPISODES, dtype=torch.long)
    returns = np.zeros((AGENTS, steps, EPISODES), np.float32)

    began = time.perf_counter()
    for epoch in range(epochs):
        game.reset(Dice([0], epoch), EPISODES)
        for step in range(steps):
            observations[:, step] = torch.from_numpy(game.observe()).view(AGENTS, EPISODES, *shape)
            with torch.no_grad():
                for agent, actor in enumerate(actors):
                    logits = actor(observations[agent, step])
                    actions[agent, step] = torch.distributions.Categorical(logits=logits).sample()
            returns[:, step] = game.step(actions[:, step, None].numpy()).rewards[:, 0]
        for step in reversed(range(steps - 1)):
            returns[:, step] += game.spec.gamma * returns[:, step + 1]
        for agent, (actor, critic) in enumerate(zip(actors, critics, strict=True)):
            inputs, targets = observations[agent].flatten(0, 1), torch.from_numpy(returns[agent]).flatten()
            descend(critic, optimisers[critic], (critic(inputs)[:, 0] - targets).square().mean())
            with torch.no_grad():
                advantages = targets - critic(inputs)[:, 0]
            policy = torch.distributions.Categorical(logits=actor(inputs))
            descend(actor, optimisers[actor], -(advantages * policy.log_prob(actions[agent].flatten())).sum())
    return 1e3 * (time.perf_counter() - began) / epochs


if __name__ == "__main__":
    print(train(sys.argv[1], int(sys.argv[2])))
