"""Builds the learners that ask for it, so that a faulty network or a missing device is refused at once."""

from agent_node.learners import find_learner_settings
from orchestrator.launchers import find_launcher
from orchestrator.worker.lone_agent import lone_agent
from quidpro.errors import BadInput
from quidpro.plan import Plan
from quidpro.plugins.checks import BadPlugin


def try_learners(plan: Plan) -> None:
    run, game, launcher = plan.run, plan.game, find_launcher(plan.run.launcher)
    kinds = {
        (run.member(agent).model_dump_json(), game.observation_sizes[agent], game.action_counts[agent]): agent
        for agent in range(run.agents)
    }
    for agent in kinds.values():
        choice = run.member(agent).learner
        if not getattr(find_learner_settings(choice.name)(**choice.options), "needs_trial", False):
            continue
        if (device := choice.options.get("device", "cpu")) != "cpu" and not launcher.offers_devices:
            raise BadInput(
                f"learner.device={device}: launcher={run.launcher} gives its workers no device but the CPU; "
                "use launcher=local or manual"
            )
        try:
            # A role that is started by hand may be on a machine with other devices.
            lone_agent(plan, agent, run.seed, on_cpu=not launcher.is_local)
        except BadPlugin as error:
            raise BadInput(str(error)) from None
