"""Settings that say where a run's processes live. None of them changes a result."""

from typing import Annotated, Literal

from pydantic import Field

from quidpro.settings.base import Formerly, Needs, PathText, Port, Settings


class MetricsSettings(Settings):
    host: str = "127.0.0.1"
    """The address on which `/metrics` is served."""
    port: Port = 0
    """The port of `/metrics`; 0 takes any free one."""
    linger_s: float | None = Field(None, ge=0)
    """The longest wait for a last scrape; by default two intervals, if Prometheus has scraped."""


class ControlSettings(Settings):
    host: Annotated[str | None, Needs("launcher", other_than="local")] = None
    """The address at which workers find the orchestrator, unless `launcher=local`."""
    port: Port = 0
    """The port at which they find it; 0 takes any free one."""
    tls: bool = False
    """Use mutual TLS on loopback too. Off loopback it is always on."""
    credentials: Annotated[PathText, Needs("launcher", "manual")] = None
    """Where `launcher=manual` writes the roles' credentials; by default in the run folder."""
    wait_s: Annotated[float | None, Needs("launcher", "manual")] = Field(None, gt=0)
    """How long `launcher=manual` waits for a role before it counts as lost; by default for ever."""


class ComposeSettings(Settings):
    image: str | None = None
    """The workers' image; by default one that is built from the installed code."""


class RaySettings(Settings):
    address: str | None = None
    """The cluster's head, as HOST:PORT; by default RAY_ADDRESS, or the cluster on this machine."""
    cpus: float = Field(1, ge=0.001)
    """The CPUs that Ray sets aside for each worker."""
    autoscale: bool = False
    """Start even on a cluster that is too small, since it will grow."""
    wait_s: float = Field(300, gt=0)
    """How long Ray may take to find room for a worker."""


class HostingSettings(Settings):
    launcher: Literal["local", "compose", "ray", "manual"] = "local"
    """What starts the processes."""
    game_cores: Annotated[int | None, Formerly(None)] = Field(None, ge=1, le=1024)
    """The most cores over which a slow environment's copies are spread; by default the spare ones."""
    control: ControlSettings = ControlSettings()
    compose: Annotated[ComposeSettings, Needs("launcher", "compose")] = ComposeSettings()
    ray: Annotated[RaySettings, Needs("launcher", "ray")] = RaySettings()
    metrics: MetricsSettings = MetricsSettings()
