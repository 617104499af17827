"""Turns frames into the bytes of `play.proto`, and back."""

import math

import numpy as np
from google.protobuf.message import DecodeError

from quidpro.arrays import Array
from quidpro.errors import BadFrame
from quidpro.frames import BOOL, ENV_KINDS, FLOAT32, INT32, UINT8, Field, Frame, Layout, check_turn
from quidpro.v1 import play_pb2 as pb

MAX_FRAME_BYTES = 256 * 2**20

_VALUE_TYPES = {
    FLOAT32: pb.VALUE_TYPE_FLOAT32,
    INT32: pb.VALUE_TYPE_INT32,
    UINT8: pb.VALUE_TYPE_UINT8,
    BOOL: pb.VALUE_TYPE_BOOL,
}


def encode(frame: Frame) -> bytes:
    wire = pb.Frame(epoch=frame.epoch, step=frame.step, last=frame.last)
    if frame.kind in ENV_KINDS:
        body = getattr(wire, frame.kind)
        for name, array in frame.arrays.items():
            setattr(body, name, array.tobytes())
    else:
        messages = wire.messages
        messages.kind = frame.kind
        if (values := frame.arrays.get("values")) is not None:
            messages.values, messages.type = values.tobytes(), _VALUE_TYPES[values.dtype]
        if (present := frame.arrays.get("present")) is not None:
            messages.present = np.packbits(present).tobytes()
    return wire.SerializeToString()


def decode(payload: bytes, due: tuple[str, int, int], layout: Layout) -> Frame:
    """Reads the frame that is due, as (kind, epoch, step). Raises `BadFrame` for anything else."""
    try:
        wire = pb.Frame.FromString(payload)
    except DecodeError as error:
        raise BadFrame("it is not a quidpro.v1.Frame") from error
    body_name = wire.WhichOneof("body") or "empty frame"
    kind = wire.messages.kind if body_name == "messages" else body_name
    check_turn((kind, wire.epoch, wire.step), due)
    if kind in ENV_KINDS:
        body = getattr(wire, kind)
        arrays = {
            name: _array(name, data, field) for name, field in layout.items() if (data := getattr(body, name))
        }
    else:
        arrays = _messages(wire.messages, layout)
    return Frame(*due, arrays, wire.last)


def _messages(messages: pb.Messages, layout: Layout) -> dict[str, Array]:
    values, bits = messages.values, messages.present
    if not values and not bits:
        return {}
    field = layout["values"]
    if messages.type != _VALUE_TYPES[field.dtype]:
        raise BadFrame(f"its values are not {field.dtype}")
    arrays = {"values": _array("values", values, field)}
    if bits:
        shape = layout["present"].shape
        slots = math.prod(shape)
        if len(bits) != (slots + 7) // 8:
            raise BadFrame(f"it has {len(bits)} bytes to mark {slots} slots")
        arrays["present"] = np.unpackbits(np.frombuffer(bits, UINT8), count=slots).view(BOOL).reshape(shape)
    return arrays


def _array(name: str, data: bytes, field: Field) -> Array:
    if field.dtype == BOOL and data.translate(None, b"\0\1"):
        raise BadFrame(f"{name} holds a byte that is neither 0 nor 1")
    try:
        return np.frombuffer(data, field.dtype).reshape(field.shape)
    except ValueError:
        raise BadFrame(f"the {len(data)} bytes of {name} are no {field.dtype}{list(field.shape)}") from None
