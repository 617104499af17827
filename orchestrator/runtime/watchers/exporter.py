"""One Prometheus page for the whole run. Its series grow with the agents, not with the links."""

import math
import threading
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from prometheus_client import CollectorRegistry
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from orchestrator.runtime.watchers import Watcher
from orchestrator.runtime.watchers.metrics_page import MetricsPage
from orchestrator.storage.epoch import Epoch, seed_means
from orchestrator.storage.totals import Totals, is_env_link
from quidpro.arrays import Figures, Ints
from quidpro.exchange.meter import Counts
from quidpro.plan import Plan

_BUCKETS = np.array([1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, np.inf])
_COUNTERS = {
    "messages": ("quidpro_messages", "Messages sent."),
    "delivered": ("quidpro_delivered_messages", "Messages that their receivers got."),
    "dropped": ("quidpro_dropped_messages", "Messages lost to injected faults."),
    "payload_bytes": ("quidpro_payload_bytes", "Bytes of the messages' values."),
    "frames": ("quidpro_frames", "Frames sent."),
    "empty_frames": ("quidpro_empty_frames", "Frames that held no message."),
    "bytes": ("quidpro_frame_bytes", "Bytes of the serialised frames."),
    "seal_bytes": ("quidpro_seal_bytes", "Bytes of the seals that prove a frame's sender under MQTT."),
}
_SOCKET_COUNTERS = {
    "socket_bytes": ("quidpro_socket_bytes", "Bytes that the kernel had carried at the last checkpoint."),
    "segments": ("quidpro_tcp_segments", "TCP segments that it had sent by then."),
}


class Exporter(Watcher, Collector):
    def __init__(self, plan: Plan) -> None:
        self._plan, self._lock = plan, threading.Lock()
        self._epoch = 0
        self._figures: Figures = {}
        self._traffic: defaultdict[tuple[str, str], Counts] = defaultdict(Counts)
        # By counter, sender and whether the link is with `env` or `peers`.
        self._sockets: dict[tuple[str, str, str], float] = {}
        self._rounds: defaultdict[str, Ints] = defaultdict(lambda: np.zeros(len(_BUCKETS), int))
        self._round_seconds: defaultdict[str, float] = defaultdict(float)
        registry = CollectorRegistry()
        registry.register(self)
        self.page = MetricsPage(registry, plan.run.metrics)

    def start(self, totals: Totals) -> None:
        with self._lock:
            self._count(totals)
        self.saved(totals)

    def saved(self, totals: Totals) -> None:
        sockets: defaultdict[tuple[str, str, str], float] = defaultdict(float)
        for field in _SOCKET_COUNTERS:
            for (sender, receiver), count in getattr(totals, field).items():
                sockets[field, sender, "env" if is_env_link(sender, receiver) else "peers"] += count
        with self._lock:
            self._sockets = sockets

    def epoch(self, epoch: Epoch, totals: Totals) -> None:
        with self._lock:
            self._count(totals)
            self._figures = epoch.figures
            for (_, kind), seconds in epoch.waits.items():
                np.add.at(self._rounds[kind], _BUCKETS.searchsorted(seconds), 1)
                self._round_seconds[kind] += float(seconds.sum())

    def collect(self) -> list[Metric]:
        with self._lock:
            return [*self._progress(), *self._counters(), self._round_times()]

    def _count(self, totals: Totals) -> None:
        # The counters stand still while a recovery replays epochs, since they must never fall.
        if totals.epoch > self._epoch:
            self._epoch, self._traffic = totals.epoch, defaultdict(Counts)
            for (sender, _, kind), counts in totals.traffic.items():
                self._traffic[sender, kind].add(counts)

    def _progress(self) -> Iterator[Metric]:
        run = self._plan.run
        yield GaugeMetricFamily("quidpro_epoch", "The last finished epoch.", self._epoch)
        yield GaugeMetricFamily("quidpro_planned_epochs", "The epoch at which the run ends.", run.epochs)
        figures = GaugeMetricFamily(
            "quidpro_figure",
            "A column of metrics.csv in the last epoch, as its mean over seeds.",
            labels=["name"],
        )
        for name, mean in seed_means(self._figures).items():
            figures.add_metric([name], mean)
        yield figures

    def _counters(self) -> Iterator[Metric]:
        """A count of which a part is unknown has no series."""
        for field, (name, documentation) in _COUNTERS.items():
            if field != "bytes" or self._plan.run.transport != "memory":
                counter = CounterMetricFamily(name, documentation, labels=["sender", "kind"])
                for labels, counts in self._traffic.items():
                    if not math.isnan(count := getattr(counts, field)):
                        counter.add_metric(labels, count)
                yield counter
        for field, (name, documentation) in _SOCKET_COUNTERS.items():
            counter = CounterMetricFamily(name, documentation, labels=["sender", "link"])
            for (of, sender, link), count in self._sockets.items():
                if of == field and not math.isnan(count):
                    counter.add_metric([sender, link], count)
            yield counter

    def _round_times(self) -> Metric:
        histogram = HistogramMetricFamily(
            "quidpro_round_seconds", "Time spent waiting for a round.", labels=["kind"]
        )
        bounds = [f"{bound:g}".replace("inf", "+Inf") for bound in _BUCKETS]
        for kind, counts in self._rounds.items():
            buckets = list(zip(bounds, counts.cumsum().tolist(), strict=True))
            histogram.add_metric([kind], buckets, self._round_seconds[kind])
        return histogram
