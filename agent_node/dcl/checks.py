"""Refuses the runs that DCL cannot serve."""

from agent_node.dcl.negotiator import DclProtocolSettings, Negotiator
from agent_node.dcl.settings import DclSettings
from agent_node.learners import LEARNERS, find_learner, find_learner_settings
from quidpro.errors import BadInput
from quidpro.plan import Plan

MAX_PLANS = 256


def check_plans(settings: DclProtocolSettings, plan: Plan) -> None:
    game, steps, actions = plan.game, settings.plan_steps, max(plan.game.action_counts)
    if steps > game.steps:
        raise BadInput(f"protocol.plan_steps={steps}: an episode has only {game.steps} step(s)")
    if actions**steps > MAX_PLANS:
        longest = sum(actions**length <= MAX_PLANS for length in range(1, MAX_PLANS.bit_length()))
        raise BadInput(
            f"protocol.plan_steps={steps}: {actions} actions make {actions}^{steps} plans. Each is a choice "
            f"of its own that an agent must try, and more than {MAX_PLANS} are too many to learn. "
            + (f"Use at most {longest}." if longest else "The game has too many actions for any plan.")
        )
    if game.defections is None:
        lacking = f"game={plan.run.game.name} does not say which action defects"
        if settings.conditional:
            raise BadInput(f"protocol.conditional: a broken condition falls back on defection, but {lacking}")
        for agent, deviant in plan.run.deviants.items():
            if deviant == "always-defect":
                raise BadInput(f"deviants.{agent}=always-defect: {lacking}")


def check_learners(plan: Plan) -> None:
    run, name = plan.run, plan.run.learner.name
    if name in LEARNERS:
        suits = name == "random" or issubclass(find_learner_settings(name), DclSettings)
    else:
        suits = issubclass(find_learner(name), Negotiator)
    if not suits:
        raise BadInput(f"learner={name} cannot propose or commit; protocol=dcl takes learner=dcl or random")
    if (
        run.learner.options.get("network", "mlp") != "mlp"
        and len({*(plan.game.observation_shapes or ())}) > 1
    ):
        raise BadInput(
            f"learner.network: under protocol=dcl agents run each other's networks, but those of "
            f"game={run.game.name} differ in the shape of their observations"
        )
    for agent, member in run.population.items():
        if member.learner.name != name:
            raise BadInput(
                f"population.{agent}.learner: under protocol=dcl all agents have the same learner; "
                f"deviants.{agent}=random makes one of them random"
            )
        # Only centralized agents send each other their weights.
        for key in () if run.protocol.options["decentralized"] else ("network", "hidden", "layers"):
            if member.learner.options.get(key) != run.learner.options.get(key):
                raise BadInput(
                    f"population.{agent}.learner.{key} shapes the messages, so it must be the same for all"
                )
