"""What starts a run's workers. Nothing else differs between launchers."""

from quidpro.catalogue import Entry

LAUNCHERS = {
    "local": Entry("orchestrator.launchers.local:LocalLauncher", "processes on this machine"),
}
