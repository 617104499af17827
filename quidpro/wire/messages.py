"""Packs a round's messages into the bodies of frames, and unpacks and checks those that come in.

A numpy call costs as much as a few thousand slots, so each serves all of a round's links at once.
"""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from quidpro.arrays import Array, Bools
from quidpro.errors import BadFrame
from quidpro.v1 import play_pb2 as pb
from quidpro.wire.frames import (
    BOOL,
    FLOAT32,
    INT32,
    NO_MESSAGES,
    UINT8,
    Field,
    Messages,
    check_numbers,
    refusal,
)

VALUE_TYPES = {
    FLOAT32: pb.VALUE_TYPE_FLOAT32,
    INT32: pb.VALUE_TYPE_INT32,
    UINT8: pb.VALUE_TYPE_UINT8,
    BOOL: pb.VALUE_TYPE_BOOL,
}


def pack(values: Array, sending: Bools) -> list[Messages]:
    """Each link's body. Both arrays begin with [link, *slots]."""
    links, slot_count = len(sending), math.prod(sending.shape[1:])
    value_type, size = VALUE_TYPES[values.dtype], values.itemsize * math.prod(values.shape[sending.ndim :])
    bits, width = np.packbits(sending.reshape(links, slot_count), axis=1).tobytes(), (slot_count + 7) // 8
    data = (values if int.from_bytes(bits).bit_count() == sending.size else values[sending]).tobytes()
    bodies, end = [], 0
    for link in range(links):
        mask = bits[link * width : (link + 1) * width]
        count = int.from_bytes(mask).bit_count()
        start, end = end, end + count * size
        body = Messages(value_type, mask if count < slot_count else b"", data[start:end])
        bodies.append(body if count else NO_MESSAGES)
    return bodies


def unpack(
    senders: Sequence[str], bodies: Sequence[Messages], slots: tuple[int, ...], message: Field
) -> tuple[Array, Bools, list[int]]:
    """The values, which are 0 where none came; where they came; and how many from each sender."""
    slot_count, entries = math.prod(slots), math.prod(message.shape)
    width = (slot_count + 7) // 8
    masks, counts = [], []
    for sender, (value_type, mask, data) in zip(senders, bodies, strict=True):
        mask = mask or (b"\xff" if data else b"\0") * width
        count = (int.from_bytes(mask) >> -slot_count % 8).bit_count()
        if len(mask) != width:
            raise refusal(sender, f"it has {len(mask)} bytes to mark {slot_count} slots")
        if count and value_type != VALUE_TYPES[message.dtype]:
            raise refusal(sender, f"its values are not {message.dtype}")
        if len(data) != count * entries * message.dtype.itemsize:
            due = f"{message.dtype}{[count, *message.shape]}"
            raise refusal(sender, f"the {len(data)} bytes of its values are no {due}")
        masks.append(mask)
        counts.append(count)

    rows = np.ndarray(
        (sum(counts), *message.shape), message.dtype, bytearray().join([b.values for b in bodies])
    )
    _check(rows, message, senders, counts)
    bits = np.ndarray((len(senders), width), UINT8, b"".join(masks))
    arrived = np.unpackbits(bits, axis=1, count=slot_count).view(BOOL).reshape(len(senders), *slots)
    if len(rows) == arrived.size:
        return rows.reshape(arrived.shape + message.shape), arrived, counts
    values = np.zeros(arrived.shape + message.shape, message.dtype)
    values[arrived] = rows
    return values, arrived, counts


def _check(rows: Array, message: Field, senders: Sequence[str], counts: Sequence[int]) -> None:
    try:
        check_numbers("values", rows, message)
    except BadFrame:
        for sender, (start, stop) in zip(senders, pairwise(accumulate(counts, initial=0)), strict=True):
            try:
                check_numbers("values", rows[start:stop], message)
            except BadFrame as error:
                raise refusal(sender, error) from None
