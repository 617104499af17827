"""Exact payoffs and best responses in a mediated game of one step."""

from collections.abc import Callable, Sequence

import numpy as np

from agent_node.one_step import OneStepGame, Payoffs, given_own_choice, normalised
from quidpro.arrays import Array, Bools

# Every joint action is listed for every coalition.
_MOST_AGENTS = 10


def exact_payoffs(
    choices: Sequence[Array], instructions: Callable[[Bools], Array], game: OneStepGame
) -> list[Payoffs]:
    """`choices` are each agent's chances of each action and, last, of delegating.

    `instructions` gives the mediator's chances for a coalition, [agent, action].
    """
    if (agents := len(choices)) > _MOST_AGENTS:
        raise NotImplementedError("there are too many coalitions to list")
    # An agent that always delegates may have any policy for when it does not.
    alone = [normalised(own[:-1] + np.finfo(float).tiny) for own in choices]
    delegates = [np.array([1 - own[-1], own[-1]]) for own in choices]
    # [agent, action, whether agent 0 delegates, ...]. A member gets the same for any action of its own.
    values = np.empty((agents, len(alone[0]), *[2] * agents))
    for coalition in np.ndindex(values.shape[2:]):
        members = np.array(coalition, bool)
        policies = np.where(members[:, None], list(map(normalised, instructions(members))), alone)
        own = np.array(game.action_values(list(policies)))
        values[..., *coalition] = np.where(members[:, None], (own * policies).sum(axis=1)[:, None], own)

    payoffs = []
    for agent, by_action in enumerate(values):
        outside, inside = np.array([given_own_choice(table, delegates, agent) for table in by_action]).T
        options = np.append(outside, inside[0])
        payoffs.append(Payoffs(choices[agent] @ options, options.max()))
    return payoffs
