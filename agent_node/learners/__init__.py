"""The built-in learners, by name. Their settings can be checked without importing torch."""

import pkgutil

from agent_node.learners.base import Learner
from agent_node.learners.guard import LearnerGuard
from quidpro.plugins.catalogue import Entry, locate
from quidpro.plugins.loading import guarded
from quidpro.settings import Settings

__all__ = ["LEARNERS", "Learner", "find_learner", "find_learner_settings", "is_separable"]

LEARNERS = {
    "actor-critic": Entry(
        "agent_node.learners.actor_critic:ActorCritic",
        "one policy-gradient step an epoch",
        "agent_node.learners.settings:ActorCriticSettings",
    ),
    "ppo": Entry(
        "agent_node.learners.ppo:Ppo",
        "several clipped policy-gradient steps an epoch",
        "agent_node.learners.ppo_settings:PpoSettings",
    ),
    "dcl": Entry(
        "agent_node.dcl.learner:DclLearner",
        "differentiable commitment learning, for protocol=dcl",
        "agent_node.dcl.settings:DclSettings",
    ),
    "random": Entry("agent_node.learners.uniform:Uniform", "acts at random and learns nothing"),
}


def find_learner(name: str) -> type[Learner]:
    learner: type[Learner] = locate("learner", name, LEARNERS)
    return learner if name in LEARNERS else guarded(f"learner={name}", learner, Learner, LearnerGuard)


def find_learner_settings(name: str) -> type[Settings]:
    if name in LEARNERS and (target := LEARNERS[name].settings):
        settings: type[Settings] = pkgutil.resolve_name(target)
        return settings
    return find_learner(name).Settings


def is_separable(name: str) -> bool:
    """Whether a learner's seeds may be dealt out to cores. A user's own cannot inherit that."""
    settings = find_learner_settings(name)
    if name in LEARNERS:
        return getattr(settings, "separable", False)
    return bool(vars(settings).get("separable")) and not settings.__module__.startswith("agent_node.")
