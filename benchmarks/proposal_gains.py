"""What any DCL agent could gain by changing its proposal, with the game's true payoffs.

    python benchmarks/proposal_gains.py RUN_FOLDER

For a finished run of `pd` or `public-goods`. Every joint proposal is enumerated, with all other
policies as they were learnt, so nothing is sampled and no critic is asked.
"""

import sys
from pathlib import Path

import numpy as np

from agent_node.dcl.learner import DclLearner
from agent_node.dcl.settings import DclSettings
from env_server.games import find_game
from orchestrator.config import resolve
from orchestrator.storage.checkpoints import Checkpoints
from quidpro import Run, Seat, Spaces, unnest


def load(folder):
    """The run's game, and its agents' learners as of the last checkpoint."""
    plan = resolve(Run(folder).config)
    run, state = plan.run, Checkpoints(folder / "checkpoints").latest(print).state
    learners = []
    for agent in range(run.agents):
        seat = Seat(plan, run.all_seeds, str(agent))
        learners.append(DclLearner(DclSettings(**run.member(agent).learner.options), seat, Spaces(1, 2)))
        learners[-1].restore(unnest(state, f"{agent}/learner"))
    game = find_game(run.game.name)
    return game(game.Settings(**run.game.options), run.agents), learners


def every_joint(choices, agents):
    """[agent, joint choice]"""
    return np.indices((choices,) * agents).reshape(agents, -1)


def proposal_values(game, learners):
    """The chance of each proposal, and the proposer's expected payoff. Both are [agent, proposal, seed]."""
    agents, plans = len(learners), learners[0].plans
    state = np.ones((len(learners[0].seat.seeds), 1), np.uint8)
    actions, proposals = every_joint(2, agents), every_joint(plans.proposal_counts[0], agents)
    policies = (learner.policies(state, actions[:, None]) for learner in learners)
    pi, phi, psi = (np.array(of_agents, float) for of_agents in zip(*policies, strict=True))
    everyone, payoffs = np.arange(agents)[:, None], game.payoffs(actions)

    without_deal = payoffs @ pi[everyone, actions].prod(axis=0)
    agreed = psi.prod(axis=0)
    by_terms = agreed * payoffs[..., None] + (1 - agreed) * without_deal[:, None]
    outcomes = by_terms[:, np.ravel_multi_index(plans.terms(proposals)[:, 0], (2,) * agents)]
    chances, values = phi[everyone, proposals], np.zeros_like(phi)
    for agent in range(agents):
        np.add.at(
            values[agent], proposals[agent], np.delete(chances, agent, 0).prod(axis=0) * outcomes[agent]
        )
    return phi, values


def main(folder):
    phi, values = proposal_values(*load(Path(folder)))
    usual = phi.argmax(axis=1)
    is_usual = np.arange(phi.shape[1])[:, None] == usual[:, None]
    gains = np.where(is_usual, -np.inf, values).max(axis=1) - np.where(is_usual, values, 0).sum(axis=1)
    print(
        "welfare  largest gain from a change  usual proposals (C contributes, D does not, I if everyone does)"
    )
    for welfare, gain, own in zip((phi * values).sum(axis=(0, 1)), gains.max(axis=0), usual.T, strict=True):
        print(f"{welfare:7.3f}  {gain:+26.4f}  {''.join('CDI'[proposal] for proposal in own)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
