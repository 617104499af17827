"""The metrics page, and the rules and dashboard of `deploy/`, against a real Prometheus."""

import asyncio
import json
import math
import shutil
import signal
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from orchestrator.analysis.traffic import by_link
from orchestrator.runtime.runner import Runner
from orchestrator.runtime.watchers.exporter import Exporter
from orchestrator.storage.results import Run
from tests.support.failures import TINY, FaultInjector, play, signalling
from tests.support.prometheus import COUNTERS, fetch, prometheus, query, stored_totals, traffic_totals
from tests.support.runs import plan_for, wait_until

DEPLOY = Path(__file__).parents[2] / "deploy"
RULES = yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text())["groups"][0]["rules"]
PANELS = json.loads((DEPLOY / "grafana/dashboards/quidpro.json").read_text())["panels"]

needs_prometheus = pytest.mark.skipif(not shutil.which("promtool"), reason="Prometheus is not installed")


def promtool(*words, **options):
    done = subprocess.run(["promtool", *words], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def last_page(folder, words, epochs=2, actions=()):
    """The metrics page as it stands after a run's last epoch."""
    pages = []
    injector = FaultInjector({**dict(actions), epochs: lambda run: pages.append(fetch(run.metrics_url))})
    play(f"{TINY} epochs={epochs} {words}", folder, injector)
    return pages[0]


def samples(page):
    return [sample for family in text_string_to_metric_families(page) for sample in family.samples]


def shown_totals(page):
    columns = {counter: column for column, counter in COUNTERS.items()}
    return {
        (columns[sample.name], sample.labels["sender"], sample.labels["kind"]): sample.value
        for sample in samples(page)
        if sample.name in columns
    }


@needs_prometheus
def test_promtool_accepts_the_page(fork_server, tmp_path):
    promtool("check", "metrics", input=last_page(tmp_path, ""))


@pytest.mark.parametrize("transport", ["grpc", "mqtt"])
def test_the_page_counts_what_traffic_csv_does(fork_server, tmp_path, transport):
    page = last_page(tmp_path, f"agents=3 network.loss=0.3 transport={transport}")
    assert shown_totals(page) == traffic_totals(Run(tmp_path))
    assert shown_totals(page)["dropped", "0", "improvement"] > 0


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")
def test_the_page_has_the_sockets_of_the_last_checkpoint(fork_server, tmp_path):
    class Scraper(FaultInjector):
        def saved(self, totals):
            self.page = fetch(self.metrics_url)

    links = by_link(Run(play(f"{TINY} epochs=2", tmp_path, scraper := Scraper())))
    for column, counter in {"socket_bytes": "socket_bytes", "segments": "tcp_segments"}.items():
        shown = Counter()
        for sample in samples(scraper.page):
            if sample.name == f"quidpro_{counter}_total":
                shown[sample.labels["link"]] += sample.value
        assert shown == links[column].to_dict()


def test_epochs_that_are_played_again_count_once(fork_server, tmp_path):
    page = last_page(tmp_path, "", epochs=20, actions={3: signalling("1", signal.SIGKILL)})
    assert Run(tmp_path).summary["recoveries"]
    assert shown_totals(page) == traffic_totals(Run(tmp_path))


def test_series_grow_no_faster_than_the_agents(fork_server, tmp_path):
    few, more, most = (
        len(samples(last_page(tmp_path / str(agents), f"agents={agents} transport=memory")))
        for agents in (4, 8, 16)
    )
    assert 0 < most - more <= 2 * (more - few)


@needs_prometheus
def test_promtool_accepts_the_configuration():
    promtool("check", "config", DEPLOY / "prometheus/prometheus.yml")


@needs_prometheus
def test_only_a_stalled_run_raises_the_alert():
    promtool("test", "rules", Path(__file__).with_name("stalled_run.yml"))


@pytest.fixture
def monitor(tmp_path):
    """The server's address, and the file of its targets."""
    config = shutil.copytree(DEPLOY / "prometheus", tmp_path / "config")
    (config / "targets.yml").write_text("[]")
    with prometheus(config / "prometheus.yml", tmp_path / "storage") as server:
        yield server, config / "targets.yml"


@needs_prometheus
async def test_every_query_has_data_and_the_final_counts_arrive(fork_server, tmp_path, monitor):
    server, targets = monitor
    live, stalled = FaultInjector(), FaultInjector()
    words = f"{TINY} network.delay_ms=50 network.loss=0.1 checkpoint_s=1"
    runs = [
        asyncio.create_task(Runner(plan_for(f"{words} epochs=1000000"), tmp_path / "live", [live]).run()),
        asyncio.create_task(Runner(plan_for("launcher=manual"), tmp_path / "stalled", [stalled]).run()),
    ]

    def has_data(expression):
        time.sleep(0.1)
        return any(math.isfinite(value) for _, value in query(server, expression))

    def ask_everything():
        wait_until(lambda: hasattr(live, "metrics_url") and hasattr(stalled, "metrics_url"))
        addresses = [watcher.metrics_url.split("/")[2] for watcher in (live, stalled)]
        targets.write_text(json.dumps([{"targets": addresses}]))
        wanted = [rule.get("record") or f'ALERTS{{alertname="{rule["alert"]}"}}' for rule in RULES]
        for expression in [*wanted, *(target["expr"] for panel in PANELS for target in panel["targets"])]:
            wait_until(lambda expression=expression: has_data(expression), 120)
        return addresses[0].split(":")[1]

    try:
        port = await asyncio.to_thread(ask_everything)
    finally:
        for run in runs:
            run.cancel()
        await asyncio.wait(runs)

    # Resumed at the same port, the run is over well within one scrape interval of its last epoch.
    epochs = Run(tmp_path / "live").summary["epochs"] + 3
    plan = plan_for(f"{words} epochs={epochs} metrics.port={port} metrics.linger_s=100")
    run = Run(await Runner(plan, tmp_path / "live", resuming=True).run())
    wait_until(lambda: stored_totals(server) == traffic_totals(run), 20)


async def test_the_page_waits_for_prometheus_but_not_for_a_browser():
    def scrape():
        request = urllib.request.Request(page.url, headers={"X-Prometheus-Scrape-Timeout-Seconds": "1"})
        fetch(request)

    notices = []
    with Exporter(plan_for()).page as page:
        fetch(page.url)
        await page.await_last_scrape(notices.append)
    assert not notices

    with Exporter(plan_for()).page as page:
        scrape()
        waiting = asyncio.create_task(page.await_last_scrape(notices.append))
        await asyncio.sleep(0.2)
        assert not waiting.done()
        scrape()
        await waiting
    assert len(notices) == 1


async def test_the_page_gives_up_on_a_prometheus_that_never_comes():
    notices = []
    with Exporter(plan_for("metrics.linger_s=0.1")).page as page:
        await page.await_last_scrape(notices.append)
    assert "did not come" in notices[-1]
