"""Refuses a run that this machine cannot serve, before anything is written."""

import importlib.util
from collections.abc import Iterable

from orchestrator.launchers import find_launcher
from orchestrator.launchers.brokers.access import check_broker
from orchestrator.launchers.user_code import plugins_of
from orchestrator.runtime.capacity import check_capacity
from orchestrator.runtime.learner_trials import try_learners
from orchestrator.runtime.placement import place_roles
from quidpro.errors import BadInput
from quidpro.plan import Plan
from quidpro.settings.hosting import HostingSettings


def check_machine(plan: Plan, cores: int | None) -> None:
    check_capacity(plan, cores)
    check_broker(plan.run)
    if plan.run.tensorboard and not importlib.util.find_spec("tensorboard"):
        raise BadInput(
            "tensorboard=true needs a package that is not installed: run `pip install tensorboard`"
        )
    try_learners(plan)


def check_all(labelled: Iterable[tuple[str, Plan]], cores: int | None = None) -> None:
    """Refuses now what one of several runs would refuse, perhaps hours later."""
    checked = set()
    for label, plan in labelled:
        hosting = plan.run.model_dump_json(include=set(HostingSettings.model_fields))
        try:
            check_machine(plan, cores)
            workers = len(place_roles(plan, cores))
            # A launcher may ask Docker or Ray, which takes too long to repeat for every run.
            if (needs := (hosting, workers, plugins_of(plan))) not in checked:
                find_launcher(plan.run.launcher)(plan, workers)
                checked.add(needs)
        except BadInput as error:
            raise BadInput(f"with {label}: {error}" if label else str(error)) from None
