"""What an agent really gets in a run, as best responses, cross-play and benchmarks compare it."""

from agent_node.protocols import find_protocol
from quidpro.errors import BadInput
from quidpro.plan import Plan


def payoff_column(plan: Plan, agent: int) -> str:
    """The column of metrics.csv with what an agent really gets. Tokens are no payoff."""
    if plan.transfers:
        return f"payoff_{agent}"
    binding = find_protocol(plan.run.protocol.name).binding_transfers
    return f"shaped_return_{agent}" if binding else f"return_{agent}"


def check_payoff_scale(plan: Plan) -> None:
    name = plan.run.protocol.name
    if plan.run.drift.on and not plan.transfers and find_protocol(name).binding_transfers:
        raise BadInput(
            f"drift.schedule: the transfers of protocol={name} do not drift with the rewards, "
            "so a payoff has no one scale on which to compare"
        )
