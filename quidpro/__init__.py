"""All that a user or a plugin needs: `from quidpro import run, Protocol, Game, ...`.

The modules inside this package are what the orchestrator and the roles share.
"""

# `X as X` tells type checkers that a name is public. The import sorter would give each a line of its own.
# ruff: noqa: I001
from typing import TYPE_CHECKING

from quidpro.lazy import lazy_names

if TYPE_CHECKING:
    from agent_node.learners.actor_critic import ActorCritic as ActorCritic
    from agent_node.learners.base import Learner as Learner
    from agent_node.one_step import OneStepGame as OneStepGame, Payoffs as Payoffs
    from agent_node.protocols.base import Protocol as Protocol, Window as Window
    from agent_node.protocols.commitment import CommitmentProtocol as CommitmentProtocol
    from agent_node.protocols.tokens import Deviation as Deviation, TokenProtocol as TokenProtocol
    from agent_node.protocols.transfers import TransferProtocol as TransferProtocol
    from agent_node.rollout import Rollout as Rollout
    from agent_node.seat import Seat as Seat, Spaces as Spaces
    from env_server.games.base import Game as Game, Outcome as Outcome
    from env_server.games.board import Board as Board
    from env_server.pettingzoo import parallel_env as parallel_env
    from orchestrator import (
        benchmark as benchmark,
        cross_play as cross_play,
        evaluate as evaluate,
        exploit as exploit,
        load as load,
        report as report,
        resume as resume,
        run as run,
        schelling as schelling,
        sweep as sweep,
        tune as tune,
    )
    from orchestrator.experiments.evaluation.policy import Policy as Policy, policy as policy
    from orchestrator.experiments.sweeps import Sweep as Sweep
    from orchestrator.experiments.tuning.space import Range as Range
    from orchestrator.experiments.tuning.tune import Tuning as Tuning
    from orchestrator.runtime.epoch_hook import EpochResult as EpochResult
    from orchestrator.storage.results import Run as Run
    from quidpro.arrays import (
        Array as Array,
        Figures as Figures,
        State as State,
        nest as nest,
        ratio as ratio,
        total_per_seed as total_per_seed,
        unnest as unnest,
    )
    from quidpro.dice import Dice as Dice
    from quidpro.errors import BadInput as BadInput, RunFailed as RunFailed, StopRun as StopRun
    from quidpro.exchange.inbox import Inbox as Inbox
    from quidpro.exchange.peers import Peers as Peers
    from quidpro.plan import IDLE as IDLE, GameSpec as GameSpec, Plan as Plan
    from quidpro.settings.base import Formerly as Formerly, Needs as Needs, Settings as Settings
else:
    __all__, __getattr__, __dir__ = lazy_names(__name__)
