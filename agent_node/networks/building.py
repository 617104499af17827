"""From `learner.network` and `learner.device` to a stack."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from agent_node.networks.blueprint import Blueprint
from agent_node.networks.modules import ModuleStack, RecurrentModuleStack
from agent_node.networks.settings import NETWORKS
from agent_node.networks.stack import Stack
from agent_node.seat import Seat, Spaces
from quidpro.plugins.catalogue import locate
from quidpro.plugins.checks import BadPlugin

# These are stacks already. Every other network is a factory of one seed's module.
FUSED = ("mlp", "gru")
ACTIVATIONS = {"elu": nn.ELU, "relu": nn.ReLU}


def build_network(name: str, settings: Any, seat: Seat, spaces: Spaces, outputs: int) -> Stack:
    """The network that the settings choose. Its `name` keeps its random streams apart from the others'."""
    if settings.network in FUSED:
        sizes = [spaces.observation_size, *[settings.hidden] * settings.layers, outputs]
        fused: Callable[..., Stack] = locate("network", settings.network, NETWORKS)
        return on_device(fused(sizes, seat.dice(name), settings.activation), settings.device)
    blueprint = blueprint_of(settings, spaces, outputs)
    kind = RecurrentModuleStack if blueprint.recurrent else ModuleStack
    return on_device(kind(blueprint, spaces.planes, functools.partial(seat.dice, name)), settings.device)


def blueprint_of(settings: Any, spaces: Spaces, outputs: int) -> Blueprint:
    factory: Callable[..., Any] = locate("network", settings.network, NETWORKS)
    if settings.network in NETWORKS:
        activation = ACTIVATIONS[settings.activation]
        factory = functools.partial(
            factory, hidden=settings.hidden, layers=settings.layers, activation=activation
        )
    return Blueprint(f"learner.network={settings.network}", factory, spaces.observation_shape, outputs)


def on_device(network: Stack, device: str) -> Stack:
    if device != "cpu":
        try:
            # Torch has no one question for whether a device of any kind is there and can compute.
            torch.zeros(1, device=device).cpu()
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise BadPlugin(
                f"learner.device={device}: torch {torch.__version__} cannot use it here: {cause}"
            ) from None
        network.to(device).begin(0)
    return network
