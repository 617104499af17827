"""Serves `/metrics`, and keeps it up until Prometheus has seen a run's final counts."""

import asyncio
import math
import socket
import threading
import time
from collections.abc import Callable, Iterable
from socketserver import TCPServer, ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, make_wsgi_app

from quidpro.addresses import join_address
from quidpro.errors import BadInput
from quidpro.settings.hosting import MetricsSettings

# Prometheus sends this with every scrape. A browser does not, and so delays no run's end.
_SCRAPE_HEADER = "HTTP_X_PROMETHEUS_SCRAPE_TIMEOUT_SECONDS"
# Prometheus's own default, assumed until two scrapes have shown the real one.
_USUAL_INTERVAL_S = 60.0
_SLACK_S = 5
_POLL_S = 0.05


class _HttpServer(ThreadingMixIn, WSGIServer):
    daemon_threads = True

    def __init__(self, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _QuietHandler)

    def server_bind(self) -> None:
        # The inherited one looks the host up in DNS, which can take seconds.
        TCPServer.server_bind(self)
        self.server_name, self.server_port = self.socket.getsockname()[:2]
        self.setup_environ()


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


class MetricsPage:
    def __init__(self, registry: CollectorRegistry, settings: MetricsSettings) -> None:
        self._render, self._settings = make_wsgi_app(registry), settings
        self._servers: list[_HttpServer] = []
        self._scraped_at: float | None = None
        self._interval_s = _USUAL_INTERVAL_S
        self._final_since = math.inf
        self._seen_final = self._given_up = False

    def __enter__(self) -> MetricsPage:
        host, port = self._settings.host, self._settings.port
        try:
            self.url = f"http://{join_address(host, self.serve(host, port))}/metrics"
        except OSError as error:
            raise BadInput(f"metrics.port: cannot listen on {host}:{port}: {error.strerror}") from None
        return self

    def __exit__(self, *_: object) -> None:
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def serve(self, host: str, port: int = 0) -> int:
        """Offers the page at one more address. Returns the port."""
        server = _HttpServer(host, port)
        server.set_app(self._handle)
        threading.Thread(target=server.serve_forever, args=(_POLL_S,), daemon=True).start()
        self._servers.append(server)
        return server.server_port

    async def await_last_scrape(self, notify: Callable[[str], None], linger_s: float | None = None) -> None:
        """For when the counts are final. `linger_s` is the wait where the settings give none."""
        self._final_since = min(self._final_since, time.monotonic())
        if self._settings.linger_s is not None:
            linger_s = self._settings.linger_s
        elif linger_s is None:
            linger_s = 0 if self._scraped_at is None else 2 * self._interval_s + _SLACK_S
        if not linger_s or self._given_up or self._seen_final:
            return
        notify(f"Waiting up to {linger_s:.0f} s for Prometheus to scrape the final counts.")
        while not self._seen_final:
            if time.monotonic() > self._final_since + linger_s:
                self._given_up = True
                notify("Prometheus did not come. The final counts are in traffic.csv.")
                return
            await asyncio.sleep(_POLL_S)

    def _handle(self, request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        began = time.monotonic()
        if scrape := _SCRAPE_HEADER in request:
            if self._scraped_at is not None:
                self._interval_s = began - self._scraped_at
            self._scraped_at = began
        yield from self._render(request, respond)
        self._seen_final |= scrape and began >= self._final_since
