"""The base of every group of settings."""

import os
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

Probability = Annotated[float, Field(ge=0, le=1)]
Port = Annotated[int, Field(ge=0, le=65535)]


def _expand_home(given: object) -> object:
    return os.path.expanduser(given) if isinstance(given, str | os.PathLike) else given


# A path, in which `~` stands for the home folder.
PathText = Annotated[str | None, BeforeValidator(_expand_home)]


@dataclass(frozen=True)
class Formerly:
    """Marks a setting that was added later: `Annotated[bool, Formerly(False)]`.

    A stored run that lacks the setting gets this value, which does what the code did without it.
    """

    value: object


@dataclass(frozen=True)
class Needs:
    """Marks a setting that has an effect only where another has one value, one of several, or any but one.

    `Annotated[float, Needs("decay_epochs", other_than=0)]`, or `Needs("protocol.constrained", True)`.
    The key is a setting of the same class, or else a whole dotted key. A new run refuses the setting where
    a need is not met, and a sweep leaves it out.
    """

    key: str
    value: object = ...
    _: KW_ONLY
    other_than: object = ...
    among: tuple[object, ...] = ()
    # Whole keys, or groups of them, that give the setting an effect anyway where one is given and not 0.
    unless: tuple[str, ...] = ()


T = TypeVar("T")
# A setting that only an update reads.
ForUpdate = Annotated[T, Needs("learn", True)]


class Settings(BaseModel):
    """Typed, frozen values. The docstring under a field is its help in `quidpro list` and in the docs."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)
