"""A check for protocols whose settings hold for all agents."""

from quidpro.errors import BadInput
from quidpro.plan import Plan


def refuse_own_settings(plan: Plan) -> None:
    shared = plan.run.protocol
    for agent, member in plan.run.population.items():
        for key, value in member.protocol.options.items():
            if value != shared.options[key]:
                raise BadInput(
                    f"population.{agent}.protocol.{key}: the terms of protocol={shared.name} hold for "
                    f"all agents, so set protocol.{key}"
                )
