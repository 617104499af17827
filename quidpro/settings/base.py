"""The base of every group of settings."""

import os
from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

Probability = Annotated[float, Field(ge=0, le=1)]
Port = Annotated[int, Field(ge=0, le=65535)]


def _expand_home(given: object) -> object:
    return os.path.expanduser(given) if isinstance(given, str | os.PathLike) else given  # noqa: PTH111


# A path, in which `~` stands for the home folder.
PathText = Annotated[str | None, BeforeValidator(_expand_home)]


@dataclass(frozen=True)
class Formerly:
    """Marks a setting that was added later: `Annotated[bool, Formerly(False)]`.

    A stored run that lacks the setting gets this value, which does what the code did without it.
    """

    value: object


class Settings(BaseModel):
    """Typed, frozen values. The docstring under a field is its help in `quidpro list`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)
