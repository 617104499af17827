"""Asks a Prometheus server, and compares its answers with a run folder."""

import contextlib
import json
import shutil
import urllib.parse
import urllib.request

import psutil
import pytest

from tests.support.runs import wait_until

COUNTERS = {
    "messages": "quidpro_messages_total",
    "delivered": "quidpro_delivered_messages_total",
    "dropped": "quidpro_dropped_messages_total",
    "frames": "quidpro_frames_total",
    "bytes": "quidpro_frame_bytes_total",
    "payload_bytes": "quidpro_payload_bytes_total",
    "empty_frames": "quidpro_empty_frames_total",
    "seal_bytes": "quidpro_seal_bytes_total",
}


@contextlib.contextmanager
def prometheus(config, storage):
    """A server of the test's own. Yields its address."""
    if not shutil.which("prometheus"):
        pytest.skip("Prometheus is not installed")
    flags = [f"--config.file={config}", f"--storage.tsdb.path={storage}", "--web.listen-address=127.0.0.1:0"]
    with psutil.Popen(["prometheus", *flags]) as server:
        try:
            ends = wait_until(lambda: [end for end in server.net_connections() if end.status == "LISTEN"])
            address = f"http://127.0.0.1:{ends[0].laddr.port}"
            wait_until(lambda: query(address, "vector(1)"))
            yield address
        finally:
            server.kill()


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60) as response:
        return response.read().decode()


def query(server, expression):
    """Each series' labels and value. Nothing while the server is starting."""
    try:
        answer = json.loads(fetch(f"{server}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"))
    except OSError:
        return []
    return [(series["metric"], float(series["value"][1])) for series in answer["data"]["result"]]


def stored_totals(server, selector=""):
    return {
        (column, labels["sender"], labels["kind"]): value
        for column, counter in COUNTERS.items()
        for labels, value in query(server, f"last_over_time({counter}{selector}[1h])")
    }


def traffic_totals(run):
    totals = run.traffic.groupby(["sender", "kind"])[list(COUNTERS)].sum()
    return {(column, *labels): value for column in COUNTERS for labels, value in totals[column].items()}
