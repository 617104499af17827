"""The plan and first state of a run that starts from trained agents."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from orchestrator.config import Flat, gather, resolve
from orchestrator.config.idle import refuse_idle
from orchestrator.config.keys import below, fields, is_within
from orchestrator.config.resolve import CATALOGUE
from orchestrator.config.sources import as_typed, as_words, flatten, spelling
from orchestrator.experiments.borrowing.agents import (
    BorrowedAgent,
    parse_borrow,
    read_borrowed,
    resolve_with,
    with_member,
)
from orchestrator.experiments.borrowing.trained import TrainedRun
from orchestrator.storage.paths import as_path
from orchestrator.storage.run_folder import RunFolder
from quidpro.arrays import State, unnest
from quidpro.errors import BadInput
from quidpro.plan import Plan
from quidpro.settings import Needs

# Trained weights mean nothing under other values of these.
NETWORK_KEYS = ("learner", "learner.network", "learner.hidden", "learner.layers", "learner.activation")
# A new run says these for itself. Its borrowed agents bring their own settings.
_NOT_INHERITED = ("population", "frozen", "prior_epochs")


@dataclass(frozen=True)
class Start:
    plan: Plan
    state: State
    borrowed: Sequence[BorrowedAgent]

    def initialise(self, folder: RunFolder) -> None:
        origins = {one.agent: one.origin for one in self.borrowed}
        folder.start_from(self.state, "origins.json", {"borrowed": origins})


def prepare_start(given: Flat, home: TrainedRun | None = None) -> Start:
    """Reads settings with `borrow` keys. `home` is the run of `borrow=DIR`, if it is open already.

    Raises `BadInput` for agents that do not fit. It writes no file.
    """
    changes = {key: value for key, value in given.items() if not is_within(key, "borrow", "prior_epochs")}
    flat, sources, whole = changes, below(given, "borrow"), None
    if given.get("borrow") is not None:
        try:
            match = parse_borrow(given["borrow"])
            if not match["folder"]:
                raise BadInput("give a run folder")
            home = home or TrainedRun(as_path(match["folder"]))
        except BadInput as error:
            raise BadInput(f"borrow: {error}") from None
        inherited = home.inherited()
        flat = gather({k: v for k, v in inherited.items() if not is_within(k, *_NOT_INHERITED)}, changes)
        # `deviants.0=null` makes a deviant honest.
        flat = {k: v for k, v in flat.items() if not (is_within(k, "deviants") and v is None)}
        whole = match[0].removeprefix(match["folder"]) or "@+0"
        sources = {agent: whole for agent in home.plan.agents if agent not in sources} | sources
    plan = resolve(flat)
    borrowed = read_borrowed(sources, plan, home)

    state: State = {}
    members = {one.agent: _settings_of(one, plan, changes) for one in borrowed}
    for one in borrowed:
        state, flat = one.state(plan, state), with_member(flat, plan, one.agent, members[one.agent])
        flat |= {f"prior_epochs.{one.agent}": one.source.stage(str(one.agent))}
    if len(borrowed) == plan.run.agents:
        for key in NETWORK_KEYS:
            if key in changes and all(own.get(key) != spelling(changes[key]) for own in members.values()):
                raise _refuse_change(key, members[0].get(key))
    third_parties = plan.third_parties
    lenders = read_borrowed({"0": whole}, plan, home) if third_parties and whole else borrowed
    if lender := next((one for one in lenders if one.keeps_protocol(plan)), None):
        for role in third_parties:
            state |= lender.source.state(f"{role}/", lender.seeds)
            flat |= {f"prior_epochs.{role}": lender.source.stage(role)}
    try:
        plan = resolve_with(flat, borrowed)
    except BadInput as error:
        raise BadInput(f"{error}\nA borrowed agent keeps each setting that you do not give.") from None
    refuse_idle(changes, plan.run)
    for one in borrowed:
        _check_sizes(one, plan, state, [str(one.agent)])
    if lender and third_parties:
        _check_sizes(lender, plan, state, third_parties)
    typed = (*changes, *(key for key in flat if is_within(key, "prior_epochs")))
    return Start(plan.model_copy(update={"typed": typed}), state, borrowed)


def _settings_of(one: BorrowedAgent, plan: Plan, given: Flat) -> Flat:
    """The settings with which an agent was trained, except for those given. Its networks stay."""
    own = one.settings(plan)
    planned = flatten(plan.run.member(one.agent).model_dump(mode="json"))
    new_profile = "profile" in given and plan.run.profile != one.source.plan.run.profile
    for key, value in planned.items():
        part = key.split(".")[0]
        is_given = key in given or (new_profile and part == "learner")
        if f"population.{one.agent}.{key}" in given:
            if key in NETWORK_KEYS and own.get(key) != value:
                raise _refuse_change(f"population.{one.agent}.{key}", own.get(key))
            own[key] = value
        elif is_given and own[part] == planned[part] and key not in NETWORK_KEYS:
            own[key] = value
    return own


def _refuse_change(key: str, trained: object) -> BadInput:
    return BadInput(f"{key}: a borrowed agent keeps its networks, and was trained with {as_typed(trained)}")


def _check_sizes(one: BorrowedAgent, plan: Plan, state: State, roles: Collection[str]) -> None:
    """Where a changed setting may decide the size of a role's state, builds the role to see."""
    before, after = one.settings(plan), flatten(plan.run.member(one.agent).model_dump(mode="json"))
    changed = {
        key: before[key]
        for part in ("protocol", "learner")
        for key, field in fields(CATALOGUE[part][1](after[part]), f"{part}.")
        if before.get(key) != after.get(key) and Needs("learn", True) not in field.metadata
    }
    if not changed.keys() - {"learner.device"}:
        return
    # Deferred, since it imports torch.
    from orchestrator.worker.lone_agent import lone_role

    for role in roles:
        built = lone_role(plan, role, plan.run.all_seeds[:1], on_cpu=True).state()
        brought = unnest(state, role)
        # Under another protocol an agent brings only its learner.
        parts = {name.split("/")[0] for name in brought}
        needed = {name: array.shape[1:] for name, array in built.items() if name.split("/")[0] in parts}
        # It may bring more, such as what LIO keeps between two epochs.
        if not needed.items() <= {name: array.shape[1:] for name, array in brought.items()}.items():
            raise BadInput(
                f"borrow.{one.agent}: it was trained with {as_words(changed)}, "
                "and its state has another size under the settings given"
            )
