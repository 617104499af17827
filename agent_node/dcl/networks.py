"""DCL's networks: perceptrons on the state and the terms, perhaps with a module that views the state."""

import functools
import itertools

import torch
from torch import nn

from agent_node.dcl.settings import DclSettings
from agent_node.networks.blueprint import Blueprint
from agent_node.networks.building import blueprint_of, on_device
from agent_node.networks.mlp import Mlp
from agent_node.networks.modules import ModuleStack, Planes
from agent_node.networks.stack import Stack
from agent_node.seat import Seat, Spaces
from quidpro.plugins.checks import BadPlugin


def build_network(
    name: str, spaces: Spaces, terms: int, outputs: int, settings: DclSettings, seat: Seat
) -> Stack:
    later = [*[settings.hidden] * settings.layers, outputs]
    if settings.network == "mlp":
        network: Stack = Mlp([spaces.observation_size + terms, *later], seat.dice(name), "relu")
        return on_device(network, settings.device)
    if settings.network == "gru" or (encoder := blueprint_of(settings, spaces, settings.hidden)).recurrent:
        raise BadPlugin(
            f"learner.network={settings.network}: "
            "DCL judges each state by itself, so its network cannot be recurrent"
        )
    inputs = (spaces.observation_size + terms,)
    whole = Blueprint(encoder.label, lambda *_: Encoded(encoder, spaces, terms, later), inputs, outputs)
    return on_device(ModuleStack(whole, None, functools.partial(seat.dice, name)), settings.device)


class Encoded(nn.Module):
    """A perceptron on what a module makes of the state, and on the terms."""

    def __init__(self, encoder: Blueprint, spaces: Spaces, terms: int, later: list[int]) -> None:
        super().__init__()
        self._sizes, self.planes = [spaces.observation_size, terms], Planes(spaces.planes)
        self.encoder = encoder.build(int(torch.randint(2**62, ())))
        sizes = itertools.pairwise([encoder.outputs + terms, *later])
        self.head = nn.Sequential(*[part for size in sizes for part in (nn.ReLU(), nn.Linear(*size))][1:])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        state, terms = x.split(self._sizes, dim=1)
        outputs: torch.Tensor = self.head(
            torch.cat([self.encoder(self.planes(state).contiguous()), terms], dim=1)
        )
        return outputs
