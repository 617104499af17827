"""Fills in every default and checks every setting, before any process starts."""

from collections.abc import Callable, Mapping
from typing import Any

from agent_node.learners import LEARNERS, find_learner_settings
from agent_node.protocols import PROTOCOLS, find_protocol
from agent_node.protocols.commitment import CommitmentProtocol
from env_server.games import GAMES, find_game
from orchestrator.config.defaults import defaults_for
from orchestrator.config.keys import below, build, fields, is_within, unknown_key
from orchestrator.config.links import link_roles, with_explicit_edges
from orchestrator.config.plan_checks import check_plan
from orchestrator.config.sources import PARTS, Flat, flat_settings, flatten, spelling
from orchestrator.config.transfers import transfer_terms
from quidpro.errors import BadInput
from quidpro.plan import Plan
from quidpro.plugins.catalogue import Entry
from quidpro.plugins.loading import plugin_name
from quidpro.settings import Choice, RunSettings, Settings
from quidpro.settings.run import AgentSettings

# For each part: its built-in names, and the settings class of a name.
CATALOGUE: dict[str, tuple[Mapping[str, Entry], Callable[[str], type[Settings]]]] = {
    "game": (GAMES, lambda name: find_game(name).Settings),
    "protocol": (PROTOCOLS, lambda name: find_protocol(name).Settings),
    "learner": (LEARNERS, find_learner_settings),
}
# Groups whose keys go on with the name of a role.
_BY_ROLE = ("deviants.", "population.", "prior_epochs.")


def resolve(given: Flat) -> Plan:
    flat = with_defaults(given := with_names(given))
    try:
        return _plan(given, flat)
    except BadInput as error:
        # The message may blame a protocol, or its learner, that the user never named.
        unnamed = [f"{part}={flat[part]}" for part in ("protocol", "learner") if part not in given]
        if "protocol" in given or not any(choice in str(error) for choice in unnamed):
            raise
        raise BadInput(
            f"{error}\nprotocol={flat['protocol']} is the default for game={flat['game']}; "
            "choose another with protocol=NAME."
        ) from None


def _plan(given: Flat, flat: Flat) -> Plan:
    _check_keys(flat)
    general = {key: value for key, value in flat.items() if not is_within(key, *PARTS, "population")}
    chosen = {part: _choice(flat[part], _settings(part, flat)) for part in PARTS}
    # The game decides the number of agents, which is corrected below.
    run = build(RunSettings, {"agents": 2, **general, **chosen})
    game = find_game(flat["game"])(_settings("game", flat), run.agents if "agents" in flat else None)
    agents = len(game.spec.action_counts)
    run = run.model_copy(
        update={
            "game": _choice(flat["game"], game.settings),
            "agents": agents,
            "network": with_explicit_edges(run.network, agents),
            "population": _population(given, agents),
            "deviants": {agent: spelling(name) for agent, name in run.deviants.items()},
        }
    )
    protocol, settings = find_protocol(flat["protocol"]), _settings("protocol", flat)
    deal_steps = protocol.deal_steps(settings) if issubclass(protocol, CommitmentProtocol) else 0
    plan = Plan(
        run=run,
        game=game.spec,
        links=link_roles(run),
        deal_steps=deal_steps,
        transfers=transfer_terms(protocol, settings, run),
        typed=tuple(given),
    )
    check_plan(plan)
    return plan


def resolve_game(given: Flat) -> Flat:
    """The settings once the game has filled in its own, and the number of agents."""
    game = {key: value for key, value in given.items() if is_within(key, "game", "agents")}
    return flat_settings(resolve(game | {"protocol": "none"}).run)


def with_names(flat: Flat) -> Flat:
    return {key: name_of(key, value) for key, value in flat.items()}


def name_of(key: str, value: Any) -> Any:
    """The name of a class or factory that was given from Python. Any other value stays as it is."""
    if not callable(value):
        return value
    built_in = {entry.target: name for entries, _ in CATALOGUE.values() for name, entry in entries.items()}
    return built_in.get(name := plugin_name(key, value), name)


def settings_classes(flat: Flat) -> dict[str, type[Settings]]:
    """The classes of the chosen game, protocol and learner, and of the run, by the prefix of their keys."""
    return {f"{part}.": CATALOGUE[part][1](flat[part]) for part in PARTS} | {"": RunSettings}


def with_defaults(given: Flat) -> Flat:
    names = {"game": "coin", "profile": "paper"}
    names |= {key: spelling(str(given[key])) for key in (*PARTS, "profile") if key in given}
    names.setdefault("protocol", defaults_for(given | names)["protocol"])
    names.setdefault("learner", find_protocol(names["protocol"]).default_learner)
    return defaults_for(given | names) | given | names


def settings_of_agent(given: Flat, label: str) -> Flat:
    """The run's settings as a member of the population has them, with the defaults that depend on others."""
    own, shared = flatten(below(given, f"population.{label}")), with_defaults(given)["learner"]
    other_learner = spelling(own.get("learner", shared)) != shared
    inherited = {k: v for k, v in given.items() if not (other_learner and k.startswith("learner."))}
    return with_defaults(inherited | own)


def _settings(part: str, flat: Flat, prefix: str = "") -> Settings:
    return build(CATALOGUE[part][1](flat[part]), below(flat, part), f"{prefix}{part}.")


def _choice(name: str, settings: Settings) -> Choice:
    return Choice(name=name, **settings.model_dump(mode="json"))


def _check_keys(flat: Flat, prefix: str = "") -> None:
    models = settings_classes(flat)
    valid = [key for group, model in models.items() for key, _ in fields(model, group)]
    open_groups = tuple(group for group, model in models.items() if model.model_config["extra"] == "allow")
    for key in flat:
        if key == "population":
            raise BadInput(
                "population: give each agent's settings by its number, as in population.0.learner=ppo"
            )
        if is_within(key, "borrow"):
            raise BadInput(f"{key}: only `quidpro run` and `quidpro eval` borrow agents")
        if key in valid or (key.startswith((*_BY_ROLE, *open_groups)) and not key.endswith(".")):
            continue
        part, _, setting = key.partition(".")
        remark = "is not a setting"
        if part in PARTS:
            names, settings_of = CATALOGUE[part]
            if owners := [name for name in names if setting in settings_of(name).model_fields]:
                remark = f"does not apply to {part}={flat[part]}, only to {', '.join(owners)}"
        raise unknown_key(prefix + key, [prefix + name for name in valid], remark)


def _population(given: Flat, agents: int) -> dict[int, AgentSettings]:
    own_keys, own_parts = below(given, "population"), AgentSettings.model_fields
    shared = with_defaults(given)
    population = {}
    for label in dict.fromkeys(key.split(".")[0] for key in own_keys):
        prefix, own = f"population.{label}.", flatten(below(own_keys, label))
        if label not in map(str, range(agents)):
            raise BadInput(f"population.{label}: the agents are numbered 0 to {agents - 1}")
        if not own or any(not is_within(key, *own_parts) for key in own):
            raise BadInput(f"population.{label}: only `learner` and `protocol` settings can differ by agent")
        flat = settings_of_agent(given, label)
        if flat["protocol"] != shared["protocol"]:
            raise BadInput(
                f"{prefix}protocol: all agents must use {shared['protocol']}, to hold the same rounds"
            )
        _check_keys(flat, prefix)
        parts = {part: _choice(flat[part], _settings(part, flat, prefix)) for part in own_parts}
        population[int(label)] = AgentSettings(**parts)
    return population
