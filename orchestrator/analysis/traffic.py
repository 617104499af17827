"""A run's traffic in layers, from the messages' values to the sockets. A sum with an unknown part is NaN."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from orchestrator.storage.results import Run
from orchestrator.storage.summary import SOCKET_KEYS
from orchestrator.storage.totals import is_env_link
from quidpro.exchange.meter import COUNT_NAMES, PAYLOAD_BYTES
from quidpro.plan import ENV
from quidpro.wire.frames import ENV_KINDS

PEERS = "peers"
# The columns of `by_link`, from the innermost layer out, and what a reader calls them.
LAYERS = {
    PAYLOAD_BYTES: "payload",
    "bytes": "frames",
    "seal_bytes": "MQTT seals",
    "socket_bytes": "sockets",
    "segments": "TCP segments",
}


def by_kind(run: Run) -> pd.DataFrame:
    """The counts of each kind: those between peers, the largest payload first, and then the server's."""
    traffic = run.traffic
    totals = _sums(traffic[list(COUNT_NAMES)], traffic["kind"])
    totals = totals.sort_values(PAYLOAD_BYTES, ascending=False, kind="stable")
    return totals.sort_index(key=lambda kinds: pd.Index(kinds.isin(ENV_KINDS)), kind="stable")


def by_link(run: Run) -> pd.DataFrame:
    """The `LAYERS` of all links between `peers`, and of all with `env`, as far as any carried a frame."""
    traffic = run.traffic.query("frames > 0 or messages > 0")
    links = traffic["kind"].isin(ENV_KINDS).map({True: ENV, False: PEERS})
    totals = _sums(traffic[list(COUNT_NAMES)], links).sort_index(ascending=False)
    # In memory nothing crosses a socket, so a run that was ever there has only a part of these counts.
    rows = run.summary.get("socket_bytes", []) if traffic["bytes"].notna().all() else []
    sockets = pd.DataFrame(rows, columns=list(SOCKET_KEYS)).rename(columns={"bytes": "socket_bytes"})
    ends = sockets[["sender", "receiver"]].itertuples(index=False)
    sockets["link"] = [ENV if is_env_link(*pair) else PEERS for pair in ends]
    totals = totals.join(_sums(sockets[["socket_bytes", "segments"]], sockets["link"]))
    # A connection that neither end has read would be missing from the sums.
    read = {(row["sender"].partition(":")[0], row["receiver"].partition(":")[0]) for row in rows}
    for sender, receiver, frames, link in zip(
        traffic["sender"], traffic["receiver"], traffic["frames"], links, strict=True
    ):
        if frames and (sender, receiver) not in read:
            totals.loc[link, ["socket_bytes", "segments"]] = np.nan
    return totals[list(LAYERS)]


def counted_episodes(run: Run) -> int:
    """Of one epoch. Nobody bargains for a practice episode, so those would flatter the peers' cost."""
    return int(run.summary.get("counted_episodes") or run.config["episodes"])


def measured_with(run: Run) -> str:
    """What the run's times, bytes and rounding depend on, in words. Empty if it recorded none."""
    stages = run.summary.get("measured_with", ())
    return "; ".join(_in_words(stage, len(stages) > 1 or stage["from_epoch"] > 1) for stage in stages)


def _in_words(stage: Mapping[str, Any], with_epoch: bool) -> str:
    tls = {True: " with TLS", False: " without TLS", None: ""}[stage["tls"]]
    parts = [f"{stage['transport']}{tls}", f"launcher={stage['launcher']}", *stage["blas"]]
    return ", ".join(parts) + (f" (from epoch {stage['from_epoch']})" if with_epoch else "")


def _sums(counts: pd.DataFrame, groups: pd.Series[Any]) -> pd.DataFrame:
    return counts.astype(float).groupby(groups).sum(skipna=False)
