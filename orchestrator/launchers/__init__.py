"""Launchers start a run's workers. Each is a subclass of `base.Launcher`, listed here."""

from typing import TYPE_CHECKING

from quidpro.plugins.catalogue import Entry, locate

if TYPE_CHECKING:
    from orchestrator.launchers.base import Launcher

LAUNCHERS = {
    "local": Entry("orchestrator.launchers.local.launcher:LocalLauncher", "processes on this machine"),
    "compose": Entry(
        "orchestrator.launchers.compose.launcher:ComposeLauncher", "containers, with Prometheus"
    ),
    "ray": Entry("orchestrator.launchers.ray.launcher:RayLauncher", "actors on a Ray cluster"),
    "manual": Entry("orchestrator.launchers.manual:ManualLauncher", "you, with `quidpro join` on any host"),
}


def find_launcher(name: str) -> type[Launcher]:
    launcher: type[Launcher] = locate("launcher", name, LAUNCHERS)
    return launcher
