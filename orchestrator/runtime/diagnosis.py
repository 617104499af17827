"""Warnings from a finished run's metrics, such as learning that diverged."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from agent_node.protocols import Protocol, find_protocol
from agent_node.protocols.guard import ProtocolGuard
from env_server.games import find_game
from env_server.turns import Turns
from orchestrator.runtime.aggregate import AGENTS_PREFIX
from quidpro.arrays import Bools, Floats
from quidpro.dice import Dice
from quidpro.plan import ENV, IDLE, Plan
from quidpro.settings.drift import DRIFT_FACTOR

if TYPE_CHECKING:
    import pandas as pd

# Through these a protocol can act in ways that leave no mark on the returns.
_UNSEEN_HOOKS = ("observe", "act", "finish", "update", "after_update")
# A critic's loss has exploded at this many times the square of the largest return.
_EXPLODED = 1e6
# A policy has collapsed if its entropy falls from the first value to the second within so many epochs.
_UNDECIDED, _COLLAPSED, _AT_ONCE_EPOCHS = 0.3, 1e-3, 3


def diagnose(plan: Plan, metrics: pd.DataFrame) -> list[str]:
    """A sentence for each finding."""
    curves = {str(name): metrics[name].to_numpy(float).reshape(-1, plan.run.seeds) for name in metrics}
    if plan.run.drift.on:
        # Shaped returns and losses are compared with the returns that the agents were told of.
        factor = curves[DRIFT_FACTOR]
        curves |= {name: curve * factor for name, curve in curves.items() if name.startswith("return_")}
    warnings = [*_idleness(plan, curves), *_divergence(plan, curves)] if plan.run.learn else []
    if infinite := [name for name, curve in curves.items() if np.isinf(curve).any()]:
        warnings.append(f"metrics.csv has infinite values of {', '.join(infinite)}.")
    if "messages" in curves and np.isnan(curves["messages"]).any():
        warnings.append(
            "An agent did not report its messages, so metrics.csv lacks their counts. traffic.csv has "
            "each link of which one end reported."
        )
    return warnings


def _idleness(plan: Plan, curves: dict[str, Floats]) -> Iterator[str]:
    for agent in plan.agents:
        shaped, earned = curves.get(f"shaped_return_{agent}"), curves.get(f"return_{agent}")
        # An agent adds up its rewards in single precision.
        if shaped is None or earned is None or not np.allclose(shaped, earned, rtol=1e-6, atol=1e-6):
            return
    protocol = find_protocol(plan.run.protocol.name)
    if plan.deal_steps or plan.bargains:
        idle, symptom = not np.any(curves.get("agreement_rate", 1)), "no deal was struck"
    elif _overrides(protocol, _UNSEEN_HOOKS):
        kinds = [curve for name, curve in curves.items() if name.startswith("messages_")]
        idle, symptom = bool(kinds) and not np.any(kinds), "it sent no message and changed no return"
    else:
        idle, symptom = _overrides(protocol, ["shape"]), "every agent learnt from the game's own return"
    if idle:
        yield f"protocol={plan.run.protocol.name} never acted in {len(curves['epoch'])} epoch(s): {symptom}."


def _overrides(protocol: type[Protocol], hooks: Iterable[str]) -> bool:
    own = [one for one in protocol.__mro__ if one not in (Protocol, ProtocolGuard)]
    return any(hook in vars(one) for hook in hooks for one in own)


def _divergence(plan: Plan, curves: dict[str, Floats]) -> Iterator[str]:
    signs: dict[str, Bools] = {}
    untrained = not plan.run.prior_epochs
    # Later shaped returns are left out, since tokens may follow the critic.
    returns = [curve for name, curve in curves.items() if name.startswith("return_")]
    returns += [curve[:1] for name, curve in curves.items() if name.startswith("shaped_return_")]
    largest = np.nanmax(np.abs(np.concatenate(returns)), initial=1) if returns else 1
    prefixes = [name.removesuffix("critic_loss") for name in curves if name.endswith("critic_loss")]
    for name in (f"{prefix}critic_loss" for prefix in prefixes):
        signs[f"{name} exploded"] = np.logical_or.reduce(curves[name] > _EXPLODED * largest**2)
    for name in (f"{prefix}entropy" for prefix in dict.fromkeys(["", *prefixes])):
        name = AGENTS_PREFIX + name if AGENTS_PREFIX + name in curves else name
        if name in curves and (collapsed := _collapsed(curves[name], untrained)).any() and _has_choices(plan):
            signs[f"{name} fell to nothing at once"] = collapsed
    if found := [sign for sign, seeds in signs.items() if seeds.any()]:
        seeds = np.array(plan.run.all_seeds)[np.any(list(signs.values()), axis=0)]
        yield (
            f"Learning diverged in seed {', '.join(map(str, seeds))}: {' and '.join(found)}. "
            "Try a smaller learning rate."
        )


def _collapsed(entropy: Floats, untrained: bool) -> Bools:
    """[epoch, seed] -> [seed]: whether a policy became certain at once, and ends so."""
    logged = entropy[~np.isnan(entropy).all(axis=1)]
    # An untrained policy starts undecided, though a learner may log only what its first update left.
    undecided = np.pad(logged > _UNDECIDED, [(_AT_ONCE_EPOCHS, 0), (0, 0)], constant_values=untrained)
    sudden = (undecided[: len(logged)] & (logged < _COLLAPSED)).any(axis=0)
    return np.asarray(sudden & ~undecided[-1])


def _has_choices(plan: Plan) -> bool:
    """Whether an agent has several legal actions at any step of an idle episode."""
    if plan.game.continuous:
        return True
    kind, counts = find_game(plan.run.game.name), plan.game.action_counts
    with contextlib.closing(kind(kind.Settings(**plan.run.game.options), len(counts))) as game:
        game.set_up(dice := Dice(range(1), ENV, "diagnosis"))
        game.reset(dice, 1)
        turns = Turns(game, shape := (len(counts), 1, 1))
        while not turns.over:
            legal = [turns.masks[one].sum() if one in turns.masks else n for one, n in enumerate(counts)]
            if np.max(np.array(legal) * turns.active.ravel()) > 1:
                return True
            turns.step(np.full(shape, IDLE))
    return False
