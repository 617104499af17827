"""overhead.csv: what finished runs have counted, by step and by agent, and how it grows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from orchestrator.config.sources import as_typed
from orchestrator.storage.checkpoints import Checkpoints
from orchestrator.storage.results import Run
from orchestrator.storage.totals import Totals
from quidpro.errors import BadInput
from quidpro.plan import ENV
from quidpro.transports.mqtt import BROKER, ENV_BROKER
from quidpro.wire.frames import ACTION, ENV_KINDS

# The two sums among the rows of a run; the other rows are single kinds.
PEERS = "peers"
QUANTITIES = ("messages", "frames", "bytes", "socket_bytes", "uplink_bytes")
# Growth is fitted to this many of the largest sizes, since N − 1 is far from N at the small ones.
FITTED_SIZES = 3

# The columns that tell curves apart, with their settings.
_SERIES = {"game": "game", "protocol": "protocol", "topology": "network.topology", "transport": "transport"}
_CONTEXT = {name: name for name in ("seeds", "episodes", "epochs", "learn")} | {"window": "network.window"}


def tabulate(runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each run and kind. `variant` holds any further settings that tell two runs apart."""
    runs = sorted(runs, key=lambda run: run.config["agents"])
    configs = [run.config for run in runs]
    variants = _variants(configs, runs)
    table = pd.DataFrame(
        {column: config[key] for column, key in _SERIES.items()}
        | {"variant": " ".join(variant), "agents": config["agents"]}
        | figures
        | {column: config[key] for column, key in _CONTEXT.items()}
        | {"trained_for": config.get("trained_for") or 0, "run": str(run.path)}
        | {"_beside": " ".join(word for word in variant if not word.startswith(("protocol.", "learner")))}
        for run, config, variant in zip(runs, configs, variants, strict=True)
        for figures in _figures(run, config)
    )
    curve = [*_SERIES, "variant", "kind"]
    beside = ["game", "topology", "transport", "_beside", "agents", "kind"]
    for name in QUANTITIES:
        per_step = table[f"{name}_per_step"]
        table[f"{name}_exponent"] = per_step.groupby([table[key] for key in curve]).transform(
            lambda values: growth_exponent(table["agents"][values.index], values)
        )
        mate = per_step.where(table["protocol"] == "mate").groupby([table[key] for key in beside])
        table[f"{name}_over_mate"] = (per_step / mate.transform("mean")).replace(np.inf, np.nan)
    return table.drop(columns="_beside").sort_values([*_SERIES, "variant"], kind="stable")


def growth_exponent(agents: "pd.Series[Any]", values: "pd.Series[Any]") -> float:
    """The k of the best fit of c·N^k. NaN where fewer than two sizes have any traffic."""
    sizes, amounts = (np.asarray(series[values > 0], float)[-FITTED_SIZES:] for series in (agents, values))
    return float(np.polyfit(np.log(sizes), np.log(amounts), 1)[0]) if len(sizes) > 1 else np.nan


def _figures(run: Run, config: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    totals = Checkpoints(run.path / "checkpoints").latest(print).totals
    if not totals.epoch:
        raise BadInput(f"{run.path} has no checkpoint, which is where its counts are kept")
    # traffic.csv leaves the bytes empty unless every epoch crossed a wire.
    agents, has_bytes = config["agents"], run.traffic["bytes"].notna().all()
    # An agent reports one action for each step of each seed's episodes, until it leaves.
    steps = max(counts.messages for (*_, kind), counts in totals.traffic.items() if kind == ACTION)
    frames = sum(counts.frames for counts in totals.traffic.values())
    peer_kinds = sorted({kind for *_, kind in totals.traffic} - set(ENV_KINDS))
    sums = [
        (PEERS, peer_kinds, _socket_bytes(totals, False)),
        (ENV, list(ENV_KINDS), _socket_bytes(totals, True)),
    ]
    for name, kinds, on_sockets in [*sums, *((kind, [kind], {}) for kind in peer_kinds)]:
        rows = [counts for (*_, kind), counts in totals.traffic.items() if kind in kinds]
        amounts = {
            "messages": sum(row.messages for row in rows),
            "frames": sum(row.frames for row in rows),
            **({"bytes": sum(row.bytes for row in rows), **on_sockets} if has_bytes else {}),
        }
        figures: dict[str, Any] = {"kind": name, "steps": steps}
        for suffix, divisor in {"per_agent_step": agents * steps, "per_step": steps, "total": 1}.items():
            figures |= {
                f"{quantity}_{suffix}": amounts.get(quantity, np.nan) / divisor for quantity in QUANTITIES
            }
        timed = [kind for kind in kinds if kind in totals.rounds]
        for label, quantile in {"median": 0.5, "p99": 0.99}.items():
            figures[f"round_ms_{label}"] = 1e3 * totals.round_seconds(quantile, *timed) if timed else np.nan
        yield figures | {
            "us_per_frame": 1e6 * totals.train_seconds / frames,
            "startup_seconds": run.summary.get("startup_seconds"),
            "processes": len(run.summary.get("roles", ())),
        }


def _socket_bytes(totals: Totals, with_env: bool) -> dict[str, int]:
    """Both ways on the connections that carry the game's frames, or else on all the others."""
    if not totals.socket_bytes:
        return {}
    counts = {
        ends: count
        for ends, count in totals.socket_bytes.items()
        if with_env == bool({ENV, ENV_BROKER} & {*ends})
    }
    from_roles = (count for (sender, _), count in counts.items() if sender not in (BROKER, ENV_BROKER))
    return {"socket_bytes": sum(counts.values()), "uplink_bytes": sum(from_roles)}


def _variants(configs: Sequence[Mapping[str, Any]], runs: Sequence[Run]) -> list[list[str]]:
    """For each run, `key=value` for as few keys as keep unlike runs, and two of one size, off one curve."""
    configs = [{**config, "run": str(run.path)} for config, run in zip(configs, runs, strict=True)]
    chosen = [*_SERIES.values(), "agents"]
    fixed = len(chosen)
    # These decide how many messages share a frame, so runs that differ in them are never compared.
    sharing = ("seeds", "episodes", "network.window")
    chosen += [key for key in sharing if len({config[key] for config in configs}) > 1]

    def distinct(keys: Sequence[str]) -> int:
        return len({tuple(as_typed(config.get(key)) for key in keys) for config in configs})

    for key in sorted(
        dict.fromkeys(key for config in configs for key in config), key=lambda key: key == "run"
    ):
        if distinct([*chosen, key]) > distinct(chosen):
            chosen.append(key)
    return [
        [f"{key}={as_typed(config[key])}" for key in chosen[fixed:] if key in config] for config in configs
    ]
