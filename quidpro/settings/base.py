"""The base of every group of settings."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Probability = Annotated[float, Field(ge=0, le=1)]
Port = Annotated[int, Field(ge=0, le=65535)]


@dataclass(frozen=True)
class Formerly:
    """Marks a setting that was added later: `Annotated[bool, Formerly(False)]`.

    A stored run that lacks the setting gets this value, which does what the code did without it.
    """

    value: object


class Settings(BaseModel):
    """Typed, frozen values. The docstring under a field is its help in `quidpro list`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)
