"""Settings that say where a run's processes live. None of them changes a result."""

from typing import Literal

from quidpro.settings.base import Port, Settings


class MetricsSettings(Settings):
    host: str = "127.0.0.1"
    """The address on which `/metrics` is served."""
    port: Port = 0
    """The port of `/metrics`; 0 takes any free one."""


class HostingSettings(Settings):
    launcher: Literal["local"] = "local"
    """What starts the processes."""
    metrics: MetricsSettings = MetricsSettings()
