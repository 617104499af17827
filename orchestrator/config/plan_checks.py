"""Refuses settings that are each valid, but do not fit together."""

from agent_node.learners import find_learner_settings
from agent_node.protocols import Protocol, find_protocol
from quidpro.errors import BadInput
from quidpro.plan import Plan
from quidpro.plugins.catalogue import suggest
from quidpro.settings import RunSettings
from quidpro.settings.selection import ALL, OPEN_END, count_selected, selects, spans

# The environment server waits through all the rounds of a step, and so must `timeout_s`.
_ROUNDS_IN_A_TIMEOUT = 10
# An epoch's trace is held in memory, at some 200 bytes a message.
MAX_TRACED_SLOTS = 500_000


def check_plan(plan: Plan) -> None:
    _check_protocol(plan)
    _check_agents(plan.run)
    _check_faults(plan.run)
    _check_trace(plan)


def _check_protocol(plan: Plan) -> None:
    run = plan.run
    name, protocol = run.protocol.name, find_protocol(run.protocol.name)
    if run.network.window != 1 and not protocol.windowed:
        raise BadInput(
            f"network.window={run.network.window}: protocol={name} exchanges at every step, so use 1"
        )
    if plan.game.continuous and protocol.discrete_only:
        raise BadInput(
            f"protocol={name} needs discrete actions, and game={run.game.name} has continuous ones"
        )
    _check_deviants(run, protocol)
    _check_learners(plan, protocol)
    for choice in (run.protocol, *(member.protocol for member in run.population.values())):
        protocol.check(protocol.Settings(**choice.options), plan)


def _check_deviants(run: RunSettings, protocol: type[Protocol]) -> None:
    name = run.protocol.name
    for agent, deviant in run.deviants.items():
        if agent >= run.agents:
            raise BadInput(f"deviants.{agent}: the agents are numbered 0 to {run.agents - 1}")
        if not protocol.deviants:
            raise BadInput(f"deviants.{agent}: protocol={name} has no deviants")
        if deviant not in protocol.deviants:
            raise BadInput(
                f"deviants.{agent}: protocol={name} has no deviant {deviant!r}."
                f"{suggest(deviant, protocol.deviants)} Choose from {', '.join(protocol.deviants)}."
            )


def _check_learners(plan: Plan, protocol: type[Protocol]) -> None:
    run, name = plan.run, plan.run.protocol.name
    for learner in (run.learner, *(member.learner for member in run.population.values())):
        settings = find_learner_settings(learner.name)
        if plan.game.continuous and not getattr(settings, "continuous", False):
            raise BadInput(
                f"learner={learner.name} needs discrete actions, and game={run.game.name} has continuous "
                "ones. A learner of your own that takes them must say `continuous = True` in its Settings"
            )
        needed = getattr(settings, "needs_protocol", None)
        if needed and not issubclass(protocol, find_protocol(needed)):
            raise BadInput(f"learner={learner.name} works only with protocol={needed}, not {name}")


def _check_agents(run: RunSettings) -> None:
    _check_within("frozen", run.frozen, range(run.agents))
    _check_within("selfish", run.selfish, range(run.agents))


def _check_faults(run: RunSettings) -> None:
    network = run.network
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


def _check_trace(plan: Plan) -> None:
    run, trace = plan.run, plan.run.trace
    if not trace.epochs:
        return
    if not count_selected(trace.epochs, range(1, run.epochs + 1)):
        raise BadInput(f"trace.epochs={trace.epochs}: the run's epochs are 1 to {run.epochs}")
    _check_within("trace.seeds", trace.seeds, run.all_seeds)
    _check_within("trace.episodes", trace.episodes, range(run.episodes))
    seeds = count_selected(trace.seeds, run.all_seeds) if trace.seeds else 1
    episodes = count_selected(trace.episodes, range(run.episodes)) if trace.episodes else 1
    slots = seeds * episodes * plan.game.steps * sum(map(len, plan.links.values()))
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
