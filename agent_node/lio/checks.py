"""Refuses the runs that LIO cannot serve."""

from quidpro.errors import BadInput
from quidpro.plan import Plan

# What an agent takes its peers to share with it, by the part that each key belongs to.
_SHARED = {"learner": ("hidden", "layers", "activation", "gae_lambda"), "protocol": ("max_incentive",)}


def check_game(plan: Plan) -> None:
    for name, sizes in (("observations", plan.game.observation_sizes), ("actions", plan.game.action_counts)):
        if len(set(sizes)) > 1:
            raise BadInput(
                f"protocol=lio: agents run each other's policies, but those of game={plan.run.game.name} "
                f"differ in the size of their {name}"
            )


def check_members(plan: Plan) -> None:
    run = plan.run
    for agent in range(run.agents):
        member = run.member(agent)
        options, prefix = member.learner.options, f"population.{agent}." * (member.learner != run.learner)
        if member.learner.name != "actor-critic":
            raise BadInput(
                f"{prefix}learner={member.learner.name}: protocol=lio differentiates one policy-gradient "
                "step, so it takes learner=actor-critic"
            )
        if options["network"] != "mlp":
            raise BadInput(f"{prefix}learner.network={options['network']}: protocol=lio takes only mlp")
        if options["normalise"]:
            raise BadInput(
                f"{prefix}learner.normalise: protocol=lio differentiates a step on advantages that are not "
                "normalised, so set it to false"
            )
        for part, keys in _SHARED.items():
            for key in keys:
                if getattr(member, part).options[key] != getattr(run.member(0), part).options[key]:
                    raise BadInput(
                        f"{part}.{key} differs between agents 0 and {agent}, "
                        "and under protocol=lio it must be the same for all"
                    )
