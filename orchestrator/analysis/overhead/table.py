"""overhead.csv: what finished runs have counted, by step and by agent, and how it grows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from orchestrator.analysis.labels import differing_keys
from orchestrator.analysis.traffic import PEERS, by_link, counted_episodes
from orchestrator.config.sources import as_typed
from orchestrator.storage.checkpoints import Checkpoints
from orchestrator.storage.results import Run
from orchestrator.storage.totals import Totals, is_env_link
from quidpro.errors import BadInput
from quidpro.plan import ENV
from quidpro.transports.mqtt import BROKER, ENV_BROKER
from quidpro.wire.frames import ACTION, ENV_KINDS, OBSERVATION

QUANTITIES = ("messages", "payload_bytes", "frames", "bytes", "socket_bytes", "uplink_bytes")
# These are the same for all agents, as they play in lock step.
TIMES = ("rounds", "ms")
# Growth is fitted only where the most neighbours are at least this many times the fewest.
_LEAST_SPAN = 1.5

# The columns that tell curves apart, with their settings.
_SERIES = {"game": "game", "protocol": "protocol", "topology": "network.topology", "transport": "transport"}
_CONTEXT = {name: name for name in ("seeds", "episodes", "epochs", "learn")} | {"window": "network.window"}
# These decide how many messages share a frame and what befalls it, so a curve has one value of each.
_NEVER_MIXED = re.compile(r"seeds|episodes|network\.(?!topology|degree).*")


def tabulate(runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each run and kind. `variant` holds any further settings that tell two runs apart."""
    runs = sorted(runs, key=lambda run: run.config["agents"])
    configs = [run.config | {"transport": _transports(run)} for run in runs]
    variants = _variants(configs, runs)
    table = pd.DataFrame(
        {column: config[key] for column, key in _SERIES.items()}
        | {"variant": " ".join(variant), "agents": config["agents"]}
        | figures
        | {column: config[key] for column, key in _CONTEXT.items()}
        | {"trained_for": config.get("trained_for") or 0, "run": str(run.path)}
        | {"_fitted": " ".join(word for word in variant if not word.startswith("network.degree="))}
        for run, config, variant in zip(runs, configs, variants, strict=True)
        for figures in _figures(run, config)
    )
    curves = table.groupby([*_SERIES, "_fitted", "kind"])
    # On other graphs the agents grow without the neighbours, which would be blamed for all of the growth.
    neighbours = table["neighbours"].where(
        (table["topology"] == "full")
        | ((table["topology"] == "regular") & (table["variant"] != table["_fitted"]))
    )
    for name in QUANTITIES:
        table[f"{name}_exponent"] = curves[f"{name}_per_agent_step"].transform(
            lambda values: growth_exponent(neighbours[values.index], values)
        )
    mate = table.reindex(_rows_of_mate(table)).set_axis(table.index)
    for name in (*QUANTITIES, *TIMES):
        multiple = table[f"{name}_per_step"] / mate[f"{name}_per_step"]
        table[f"{name}_over_mate"] = multiple.replace(np.inf, np.nan)
    return table.drop(columns="_fitted").sort_values([*_SERIES, "variant"], kind="stable")


def _rows_of_mate(table: pd.DataFrame) -> pd.Series[float]:
    """For each row, the one row of MATE that has its settings, or else NaN.

    Failing that, a protocol may differ from MATE in its own settings, and then also in its learner.
    """
    of_mate = table.index.to_series().where(table["protocol"] == "mate")
    alike = [table[key] for key in ("game", "topology", "transport", "agents", "kind")]
    found = pd.Series(np.nan, table.index)
    for ignored in ((), ("protocol.",), ("protocol.", "learner")):
        settings = [
            " ".join(word for word in split_settings(variant) if not word.startswith(ignored))
            for variant in table["variant"]
        ]
        matches = of_mate.groupby([*alike, pd.Series(settings)])
        found = found.fillna(matches.transform("first").where(matches.transform("count") == 1))
    return found


def split_settings(variant: str) -> list[str]:
    """A value may hold spaces."""
    return re.split(r" (?=[\w.]+=)", variant)


def growth_exponent(neighbours: pd.Series[Any], values: pd.Series[Any]) -> float:
    """The k of the best fit of c·neighbours^k, or NaN if the numbers of neighbours hardly differ."""
    counts, amounts = (series[(values > 0) & (neighbours > 0)] for series in (neighbours, values))
    if counts.empty or counts.max() < _LEAST_SPAN * counts.min():
        return np.nan
    return float(np.polyfit(np.log(counts), np.log(amounts), 1)[0])


def drifting_keys(runs: Sequence[Run]) -> list[str]:
    """The settings of a game that change with the number of agents, as Coin's board does by default."""
    configs = [run.config for run in runs]
    curves = defaultdict(list)
    for config, variant in zip(configs, _variants(configs, runs), strict=True):
        curves[*(config[key] for key in _SERIES.values()), *variant].append(config)
    keys = {key for curve in curves.values() for key in differing_keys(curve)}
    return sorted(key for key in keys if key.startswith("game."))


def _transports(run: Run) -> str:
    """A resumed run may have used several."""
    return "+".join(run.summary.get("transports") or [run.config["transport"]])


def _figures(run: Run, config: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    totals = Checkpoints(run.path / "checkpoints").latest(print).totals
    if not totals.epoch:
        raise BadInput(f"{run.path} has no checkpoint, which is where its counts are kept")
    # traffic.csv leaves the bytes empty unless every epoch crossed a wire.
    agents, has_bytes = config["agents"], run.traffic["bytes"].notna().all()
    # An agent reports one action for each step of each seed's episodes, until it leaves.
    played = max(counts.messages for (*_, kind), counts in totals.traffic.items() if kind == ACTION)
    counted = round(played * counted_episodes(run) / config["episodes"])
    frames = sum(counts.frames for counts in totals.traffic.values())
    peer_kinds = sorted({kind for *_, kind in totals.traffic} - set(ENV_KINDS))
    links = {(sender, receiver) for sender, receiver, kind in totals.traffic if kind in peer_kinds}
    neighbours = sum(sender.isdigit() and receiver != BROKER for sender, receiver in links) / agents
    unread = by_link(run)["socket_bytes"].isna()
    sums = [
        (name, kinds, {} if unread.get(name) else _socket_bytes(totals, name == ENV))
        for name, kinds in ((PEERS, peer_kinds), (ENV, list(ENV_KINDS)))
    ]
    for name, kinds, on_sockets in [*sums, *((kind, [kind], {}) for kind in peer_kinds)]:
        rows = [counts for (*_, kind), counts in totals.traffic.items() if kind in kinds]
        amounts = {
            "messages": sum(row.messages for row in rows),
            "payload_bytes": sum(row.payload_bytes for row in rows),
            "frames": sum(row.frames for row in rows),
            **({"bytes": sum(row.bytes for row in rows), **on_sockets} if has_bytes else {}),
        }
        steps = played if name == ENV else counted
        figures: dict[str, Any] = {"neighbours": neighbours, "kind": name, "steps": steps}
        for suffix, divisor in {"per_agent_step": agents * steps, "per_step": steps, "total": 1}.items():
            figures |= {
                f"{quantity}_{suffix}": amounts.get(quantity, np.nan) / divisor for quantity in QUANTITIES
            }
        timed = [kind for kind in kinds if kind in totals.rounds]
        figures["rounds_per_step"] = sum(_rounds_per_step(totals, kind, agents) for kind in timed)
        figures["ms_per_step"] = _step_ms(totals) if name == PEERS else np.nan
        for label, quantile in {"median": 0.5, "p99": 0.99}.items():
            figures[f"round_ms_{label}"] = 1e3 * totals.round_seconds(quantile, *timed) if timed else np.nan
        yield figures | {
            "us_per_frame": 1e6 * totals.train_seconds / frames,
            "startup_seconds": run.summary.get("startup_seconds"),
            "processes": len(run.summary.get("roles", ())),
        }


def _rounds_per_step(totals: Totals, kind: str, agents: int) -> float:
    """Each of a kind's receivers notes a wait in each round, and the server one for each action frame."""
    receivers = {receiver for _, receiver, sent in totals.traffic if sent == kind} - {BROKER}
    others = {receiver for receiver in receivers if not receiver.isdigit()}
    waiting = len(others) + agents * (receivers != others or not others)
    # Not every action frame is a step: one in each epoch may report a bargain.
    steps = totals.rounds[ACTION].sum() * _lock_steps(totals) / _most_frames(totals, ACTION)
    return float(totals.rounds[kind].sum() / waiting / steps) if steps else np.nan


def _step_ms(totals: Totals) -> float:
    """The time in which all episodes advance by a step, learning included, after the first epoch."""
    steps = _lock_steps(totals)
    if totals.epoch == 1 or totals.first_epoch_seconds is None:
        return 1e3 * totals.train_seconds / steps
    return 1e3 * (totals.train_seconds - totals.first_epoch_seconds) / (steps * (1 - 1 / totals.epoch))


def _lock_steps(totals: Totals) -> int:
    """How often all episodes advanced together. An observation follows each step, and opens each epoch."""
    return _most_frames(totals, OBSERVATION) - totals.epoch


def _most_frames(totals: Totals, kind: str) -> int:
    """Of one agent, which in a resumed run may have had a link both to the server and to a broker."""
    frames: Counter[str] = Counter()
    for (*ends, sent), counts in totals.traffic.items():
        if sent == kind:
            frames.update(dict.fromkeys(filter(str.isdigit, ends), counts.frames))
    return max(frames.values())


def _socket_bytes(totals: Totals, with_env: bool) -> dict[str, int]:
    """Both ways on the connections that carry the game's frames, or else on all the others."""
    if not totals.socket_bytes:
        return {}
    counts = {ends: count for ends, count in totals.socket_bytes.items() if is_env_link(*ends) == with_env}
    from_roles = (count for (sender, _), count in counts.items() if sender not in (BROKER, ENV_BROKER))
    return {"socket_bytes": sum(counts.values()), "uplink_bytes": sum(from_roles)}


def _variants(configs: Sequence[Mapping[str, Any]], runs: Sequence[Run]) -> list[list[str]]:
    """For each run, `key=value` for as few keys as keep unlike runs, and two of one size, off one curve."""
    configs = [{**config, "run": str(run.path)} for config, run in zip(configs, runs, strict=True)]
    chosen = [*_SERIES.values(), "agents"]
    fixed = len(chosen)
    chosen += [key for key in differing_keys(configs) if _NEVER_MIXED.fullmatch(key)]

    def distinct(keys: Sequence[str]) -> int:
        return len({tuple(as_typed(config.get(key)) for key in keys) for config in configs})

    for key in sorted(
        dict.fromkeys(key for config in configs for key in config), key=lambda key: key == "run"
    ):
        if distinct([*chosen, key]) > distinct(chosen):
            chosen.append(key)
    return [
        [f"{key}={as_typed(config[key])}" for key in chosen[fixed:] if _is_set(config, key)]
        for config in configs
    ]


def _is_set(config: Mapping[str, Any], key: str) -> bool:
    """A delay or fault of 0 goes without saying."""
    if key == "network.deadline_ms":
        return config.get(key) is not None
    return bool(config.get(key)) if key.startswith("network.") else key in config
