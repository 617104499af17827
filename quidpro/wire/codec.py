"""Turns frames into the bytes of `play.proto`, and back."""

import numpy as np
from google.protobuf.message import DecodeError

from quidpro.arrays import Array
from quidpro.errors import BadFrame
from quidpro.v1 import play_pb2 as pb
from quidpro.wire.frames import CONTINUOUS_ACTION, ENV_KINDS, Field, Frame, Layout, Messages, check_turn

MAX_FRAME_BYTES = 256 * 2**20


def encode(frame: Frame) -> bytes:
    wire = pb.Frame()
    wire.epoch, wire.step, wire.last = frame.epoch, frame.step, frame.last
    if frame.kind in ENV_KINDS:
        body = getattr(wire, frame.kind)
    else:
        body = wire.messages
        body.kind = frame.kind
        body.type, body.present, body.values = frame.messages
    for name, array in frame.arrays.items():
        setattr(body, CONTINUOUS_ACTION if name == "action" and array.ndim == 3 else name, array.tobytes())
    return wire.SerializeToString()


def decode(payload: bytes, due: tuple[str, int, int], layout: Layout) -> Frame:
    """Reads the frame that is due, as (kind, epoch, step). Raises `BadFrame` for anything else."""
    try:
        wire = pb.Frame.FromString(payload)
    except DecodeError as error:
        raise BadFrame("it is not a quidpro.v1.Frame") from error
    if not (body_name := wire.WhichOneof("body")):
        raise BadFrame("it is empty")
    body = getattr(wire, body_name)
    check_turn((body.kind if body_name == "messages" else body_name, wire.epoch, wire.step), due)
    arrays = {
        name: _array(name, data, field)
        for name, field in layout.items()
        if (data := getattr(body, field.sent_as or name, None))
    }
    if body_name == "messages":
        return Frame(*due, arrays, wire.last, Messages(body.type, body.present, body.values))
    return Frame(*due, arrays, wire.last)


def _array(name: str, data: bytes, field: Field) -> Array:
    try:
        return np.frombuffer(data, field.dtype).reshape(field.shape)
    except ValueError:
        raise BadFrame(f"the {len(data)} bytes of {name} are no {field.dtype}{list(field.shape)}") from None
