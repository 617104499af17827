"""What readers rely on in a run folder's files. A file may hold more, since later releases add keys."""

import functools
from pathlib import Path
from typing import Annotated, Any, NotRequired, Required, TypedDict

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from quidpro.settings.run import MAX_SEEDS

# The columns of traffic.csv that come before the counts.
LINK_COLUMNS = ("sender", "receiver", "kind")

Count = Annotated[int, Field(ge=0, lt=2**63)]
Size = Annotated[int, Field(ge=1, lt=2**63)]
# Of traffic. It is loose, so that no report by a foreign agent makes a checkpoint look damaged.
Amount = Annotated[int, Field(gt=-(10**30), lt=10**30)]

Config = TypedDict(
    "Config",
    {
        "game": str,
        "protocol": str,
        "agents": Size,
        "seed": Count,
        "seeds": Annotated[int, Field(ge=1, le=MAX_SEEDS)],
        "episodes": int,
        "transport": str,
        "network.window": Any,
    },
)


class Conditions(TypedDict):
    from_epoch: Count
    launcher: str
    transport: str
    tls: bool | None
    blas: list[str]


class Edit(TypedDict):
    files: list[str]
    epoch: Count


class FinalFigure(TypedDict):
    mean: float | None
    std: float | None


class SocketCounts(TypedDict):
    sender: str
    receiver: str
    bytes: Amount
    segments: NotRequired[Amount | None]


class StoredDisplay(TypedDict):
    headlines: list[str]
    curves: list[str]
    policy_panels: dict[str, str]
    background_kinds: list[str]


class Summary(TypedDict, total=False):
    status: Required[str]
    epochs: Required[Count]
    train_seconds: Required[float]
    final: Required[dict[str, FinalFigure]]
    warnings: list[str]
    counted_episodes: Size
    startup_seconds: float | None
    display: StoredDisplay
    transports: list[str]
    measured_with: list[Conditions]
    socket_bytes: list[SocketCounts]
    roles: dict[str, Any]
    versions: dict[str, str]


class StoredTotals(TypedDict):
    """Release 0.1.0 stored none of the optional keys, and no segments."""

    epoch: Count
    train_seconds: float
    first_epoch_seconds: NotRequired[float | None]
    checkpoint_seconds: float
    transports: set[str]
    measured_with: NotRequired[list[Conditions]]
    recoveries: list[dict[str, Any]]
    edits: NotRequired[list[Edit]]
    traffic: list[tuple[str, str, str, dict[str, Amount | None]]]
    lost_traffic: list[tuple[str, str, str, dict[str, Amount | None]]]
    socket_bytes: list[tuple[str, str, Amount, Amount | None] | tuple[str, str, Amount]]
    wait_seconds: dict[str, float]
    rounds: dict[str, list[Count]]


def _absolute(path: str) -> str:
    if not Path(path).is_absolute():
        raise ValueError("it must be an absolute path")
    return path


class BorrowedOrigin(TypedDict):
    run: Annotated[str, AfterValidator(_absolute)]
    seeds: list[int]


class Origins(TypedDict):
    borrowed: dict[str, BorrowedOrigin]


class EvaluationOrigins(Origins):
    run: Annotated[str, AfterValidator(_absolute)]


def checked(stored: object, schema: type) -> dict[str, Any]:
    """Raises a `ValueError` that names the first key that is missing or wrong."""
    try:
        return dict(_adapter(schema).validate_python(stored, extra="allow"))
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] == "missing":
            raise ValueError(f"it has no {key}") from None
        reason = problem["msg"].lower().removeprefix("value error, ")
        raise ValueError(f"{key}: {reason}" if key else "it holds no keys") from None


@functools.cache
def _adapter(schema: type) -> TypeAdapter[Any]:
    return TypeAdapter(schema)
