"""The bytes of a frame, as a role receives them from the server or from a peer."""

import numpy as np

from benchmarks.fuzz.mutation import few, mutate_bytes
from benchmarks.fuzz.settings import plan_of
from quidpro.errors import BadFrame
from quidpro.v1 import play_pb2 as pb
from quidpro.wire import codec
from quidpro.wire.frames import (
    ACTION,
    BOOL,
    FLOAT32,
    INT32,
    OBSERVATION,
    UINT8,
    Field,
    Frame,
    action_layout,
    agreement_layout,
    check_arrays,
    observation_layout,
)
from quidpro.wire.messages import pack, unpack

EPOCH, STEP, SLOTS = 3, 2, (2, 5)
MESSAGES = (Field(FLOAT32, ()), Field(INT32, (2,), within=range(3)), Field(BOOL, ()), Field(UINT8, (3,)))
PATTERNS = (*(np.float32(x).tobytes() for x in (0, -1, 1.5, 3e38, -3e38, np.inf, np.nan)), b"\1", b"\xff")


class Target:
    def __init__(self) -> None:
        games = ("game=harvest", "game=pd protocol=dcl", "protocol=pact")
        plans = [plan_of(None, f"{words} episodes={SLOTS[1]}".split()) for words in games]
        continuous = plans[0].model_copy(
            update={"game": plans[0].game.model_copy(update={"continuous": True})}
        )
        layouts = [(OBSERVATION, observation_layout(plan, SLOTS[0], 0)) for plan in plans]
        layouts += [(ACTION, action_layout(plan, SLOTS[0], 0)) for plan in (*plans, continuous)]
        layouts += [(ACTION, agreement_layout(plans[-1], SLOTS[0]))]
        # A good frame of each kind, with its layout or the type of its messages.
        self._due = []
        for kind, layout in layouts:
            arrays = {name: np.ones(field.shape, field.dtype) for name, field in layout.items()}
            self._due.append((Frame(kind, EPOCH, STEP, arrays), layout, None))
        for message in MESSAGES:
            for every in (1, 3):
                sending = np.arange(np.prod(SLOTS)).reshape(1, *SLOTS) % every == 0
                (body,) = pack(np.ones((1, *SLOTS, *message.shape), message.dtype), sending)
                self._due.append((Frame("request", EPOCH, STEP, {}, messages=body), {}, message))
        self._payloads = [codec.encode(frame) for frame, *_ in self._due]

    def draw(self, rng) -> tuple[int, bytes]:
        payload = self._payloads[index := rng.randrange(len(self._due))]
        if rng.random() < 0.5:
            wire = pb.Frame.FromString(payload)
            body = getattr(wire, wire.WhichOneof("body"))
            for field in rng.choices(body.DESCRIPTOR.fields, k=few(rng)):
                if field.type == field.TYPE_BYTES:
                    old, pattern = getattr(body, field.name), rng.choice(PATTERNS)
                    filled = (pattern * (len(old) + 40))[: rng.choice((len(old), rng.randrange(40)))]
                    setattr(body, field.name, rng.choice((filled, mutate_bytes(rng, old))))
                elif field.type == field.TYPE_ENUM:
                    setattr(body, field.name, rng.randrange(-1, 6))
            return index, wire.SerializeToString()
        # Protobuf merges a frame that follows another into it.
        payload += rng.choice(self._payloads) if rng.random() < 0.2 else b""
        for _ in range(few(rng)):
            payload = mutate_bytes(rng, payload)
        return index, payload

    def check(self, case) -> None:
        (good, layout, message), payload = self._due[case[0]], case[1]
        frame = codec.decode(payload, (good.kind, EPOCH, STEP), layout)
        check_arrays(arrays := frame.arrays, layout)
        if message:
            try:
                values, arrived, counts = unpack(("1", "2"), (good.messages, frame.messages), SLOTS, message)
            except BadFrame as refusal:
                assert "from role 2" in str(refusal), "the wrong sender is blamed"
                raise
            assert counts[1] == arrived[1].sum() and not values[~arrived].any()
            assert (values[0][arrived[0]] == 1).all(), "another sender's messages have changed"
            arrays, layout = {"values": values[1]}, {"values": message._replace(shape=SLOTS + message.shape)}
        assert arrays.keys() >= {name for name, field in layout.items() if not field.optional}
        for name, array in arrays.items():
            field = layout[name]
            assert (array.dtype, array.shape) == (field.dtype, field.shape) and np.isfinite(array).all()
            assert not field.within or field.within[0] <= array.min() <= array.max() <= field.within[-1]
            assert field.dtype != BOOL or array.view(UINT8).max() <= 1
