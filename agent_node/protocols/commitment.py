"""The base of protocols in which agents bind themselves before they act."""

from typing import Any, ClassVar

from agent_node.protocols.base import Protocol
from quidpro.arrays import Ints
from quidpro.errors import BadInput
from quidpro.plan import Plan


class CommitmentProtocol(Protocol):
    """One that defines `deal_steps` and `deal` has its deals enforced by the server."""

    discrete_only = True
    headlines: ClassVar[tuple[str, ...]] = ("agreement_rate",)
    # The settings that may differ between agents. The others are terms that all must share.
    own_settings: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def check(cls, settings: Any, plan: Plan) -> None:
        shared = plan.run.protocol
        for agent, member in plan.run.population.items():
            for key, value in member.protocol.options.items():
                if key not in cls.own_settings and value != shared.options[key]:
                    raise BadInput(
                        f"population.{agent}.protocol.{key}: the terms of protocol={shared.name} hold for "
                        f"all agents, and the others have protocol.{key}={shared.options[key]}"
                    )

    @classmethod
    def deal_steps(cls, settings: Any) -> int:
        """How many steps a deal binds for, and so how often `deal` is asked for one. 0 for no deals."""
        return 0

    def deal(self, step: int) -> Ints:
        """The deal as heard in `act`: actions, [agent, step, seed, episode], or -1 where there is none."""
        raise NotImplementedError("a protocol with deal_steps() must define deal()")
