"""Settings that say what carries a run's frames. None of them changes a result."""

from typing import Literal

from quidpro.settings.base import Settings


class TransportSettings(Settings):
    transport: Literal["grpc", "memory"] = "grpc"
    """What carries the frames."""
