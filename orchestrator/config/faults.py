"""Checks the faults, the selections of agents and the trace against the run that they are for."""

from quidpro.errors import BadInput
from quidpro.exchange.trace import traced
from quidpro.plan import Plan
from quidpro.settings.selection import ALL, OPEN_END, selects, spans

# The environment server waits through all the rounds of a step, and so must `timeout_s`.
_ROUNDS_IN_A_TIMEOUT = 10
# An epoch's trace is held in memory, at some 200 bytes a message.
MAX_TRACED_SLOTS = 500_000


def check_faults(plan: Plan) -> None:
    run, network = plan.run, plan.run.network
    _check_within("frozen", run.frozen, range(run.agents))
    _check_within("selfish", run.selfish, range(run.agents))
    for name, fault in (("partition", network.partition), ("outage", network.outage)):
        _check_within(f"network.{name}.agents", fault.agents, range(run.agents))
        if fault.epochs == "0":
            raise BadInput(f"network.{name}.epochs=0: epochs count from 1")
    if all(selects(network.partition.agents, agent) for agent in range(run.agents)):
        raise BadInput("network.partition.agents: that is every agent; name one side of the partition")
    _check_within("network.stragglers.agents", network.stragglers.agents, range(run.agents))
    longest = "stragglers.delay_ms" if network.stragglers.delay_ms > network.delay_ms else "delay_ms"
    for key, wait_ms in ((longest, network.longest_wait_ms), ("env_delay_ms", network.env_delay_ms)):
        if (needed_s := _ROUNDS_IN_A_TIMEOUT * wait_ms / 1000) > run.timeout_s:
            raise BadInput(
                f"network.{key}: with waits of {wait_ms:g} ms a round, roles would be taken "
                f"for lost; set timeout_s to {needed_s:g} or more"
            )


def check_trace(plan: Plan) -> None:
    run, trace = plan.run, plan.run.trace
    if not trace.epochs:
        return
    seeds = run.all_seeds
    if not any(span.start <= run.epochs and span.stop > 1 for span in spans(trace.epochs)):
        raise BadInput(f"trace.epochs={trace.epochs}: the run's epochs are 1 to {run.epochs}")
    _check_within("trace.seeds", trace.seeds, seeds)
    _check_within("trace.episodes", trace.episodes, range(run.episodes))
    places, episodes = traced(run, seeds)
    slots = len(places) * len(episodes) * plan.game.steps * sum(map(len, plan.links.values()))
    if slots > MAX_TRACED_SLOTS:
        raise BadInput(
            f"trace: seeds × episodes × steps × links comes to {slots:,}, over the limit of "
            f"{MAX_TRACED_SLOTS:,}; choose fewer with trace.seeds, trace.episodes or game.steps"
        )


def _check_within(key: str, selection: str | None, valid: range) -> None:
    """Refuses a number that the selection names outright, and that the run does not have."""
    for span in spans(selection) if selection not in (None, ALL) else ():
        for number in (span.start, span.stop - 1):
            if number not in valid and number != OPEN_END - 1:
                raise BadInput(f"{key}: the run has no number {number}, only {valid[0]} to {valid[-1]}")
