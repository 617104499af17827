"""The settings that choose a network, apart from the networks so that checking needs no torch."""

from typing import Annotated

from pydantic import Field, field_validator

from agent_node.learners.base import LearnerSettings
from quidpro.plugins.catalogue import Entry, locate
from quidpro.settings.base import Formerly

NETWORKS = {
    "mlp": Entry("agent_node.networks.mlp:Mlp", "a perceptron on the flat features, and the fastest"),
    "cnn": Entry("agent_node.networks.cnn:cnn", "convolutions over a game's planes"),
    "gru": Entry("agent_node.networks.gru:Gru", "a recurrent network, which remembers the episode so far"),
}


class NeuralSettings(LearnerSettings):
    network: Annotated[str, Formerly("mlp")] = "mlp"
    """`mlp`, `cnn`, `gru`, or `module:factory` for a torch module of your own."""
    device: Annotated[str, Formerly("cpu")] = Field("cpu", min_length=1)
    """Where the networks compute: `cpu`, `cuda`, `cuda:1` or any other torch device."""

    @field_validator("network")
    @classmethod
    def _check_network(cls, name: str) -> str:
        if name not in NETWORKS:
            locate("network", name, NETWORKS)
        return name

    @property
    def needs_trial(self) -> bool:
        return (self.network, self.device) != ("mlp", "cpu")
