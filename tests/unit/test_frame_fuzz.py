"""Whatever bytes arrive, a role gets arrays as its layout says, or a refusal that names the sender."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quidpro.errors import BadFrame
from quidpro.exchange.peers import Peers
from quidpro.v1 import play_pb2 as pb
from quidpro.wire import codec
from quidpro.wire.frames import BOOL, FLOAT32, INT32, Field, Frame, action_layout, observation_layout
from quidpro.wire.messages import pack
from tests.support.runs import memory_meshes, plan_for

EPOCH, STEP, SLOTS = 3, 2, (2, 5)
SPATIAL, DEALING = (
    plan_for(f"{words} seeds=2 episodes=5") for words in ("game=harvest", "game=pd protocol=dcl")
)
SOME = np.arange(10).reshape(SLOTS) % 3 == 0


def server_case(kind, layout):
    arrays = {name: np.ones(field.shape, field.dtype) for name, field in layout.items()}
    return kind, layout, codec.encode(Frame(kind, EPOCH, STEP, arrays))


def peer_case(kind, message, sending):
    (body,) = pack(np.ones((1, *SLOTS, *message.shape), message.dtype), sending[None])
    return kind, message, codec.encode(Frame(kind, EPOCH, STEP, {}, messages=body))


CASES = {
    "observation": server_case("observation", observation_layout(DEALING, 2, 0)),
    "neighbours": server_case("observation", observation_layout(SPATIAL, 2, 0)),
    "action": server_case("action", action_layout(DEALING, 2, 0)),
    "request": peer_case("request", Field(FLOAT32, ()), SOME),
    "proposal": peer_case("proposal", Field(INT32, (2,), within=range(3)), np.ones(SLOTS, bool)),
    "commitment": peer_case("commitment", Field(BOOL, ()), SOME),
}
cases = st.sampled_from(list(CASES))


def at_once(job):
    """The result of a coroutine that has no need to wait."""
    with pytest.raises(StopIteration) as finished:
        job.send(None)
    return finished.value.value


def mesh_holding(payload):
    mesh = memory_meshes(DEALING)["0"]
    mesh.transport.mailbox.put("1", payload)
    return mesh


def receive(name, payload):
    """What a role gets from a frame, and what each array of it should be."""
    (kind, expected, _), mesh = CASES[name], mesh_holding(payload)
    if not isinstance(expected, Field):
        return at_once(mesh.receive(["1"], kind, EPOCH, STEP, [expected]))[0].arrays, expected
    peers = Peers(DEALING, range(2), mesh, ["1"])
    peers.begin(EPOCH)
    peers.set_slots(STEP, np.ones(SLOTS, bool))
    inbox = at_once(peers.receive(kind, expected))
    assert mesh.meter.traffic["1", "0", kind].delivered == np.count_nonzero(inbox.arrived)
    assert not inbox.values[~inbox.arrived].any()
    layout = {"values": expected._replace(shape=SLOTS + expected.shape), "present": Field(BOOL, SLOTS)}
    return {"values": inbox.values[0], "present": inbox.arrived[0]}, layout


def assert_sound_or_refused(name, payload):
    try:
        arrays, layout = receive(name, payload)
    except BadFrame as refusal:
        assert str(refusal).startswith("refused a frame from role 1: ") and len(str(refusal)) < 250
        return
    wire = pb.Frame.FromString(payload)
    assert (wire.epoch, wire.step) == (EPOCH, STEP)
    assert arrays.keys() >= {part for part, field in layout.items() if not field.optional}
    for part, array in arrays.items():
        field = layout[part]
        assert (array.dtype, array.shape) == (field.dtype, field.shape) and np.isfinite(array).all()
        assert field.within is None or set(array.flat) <= set(field.within)
        assert field.dtype != BOOL or array.view(np.uint8).max(initial=0) <= 1


@pytest.mark.parametrize("name", CASES)
def test_a_frame_that_is_due_is_accepted_whole(name):
    arrays, layout = receive(name, CASES[name][2])
    ones = SOME if name in ("request", "commitment") else True
    assert arrays.keys() == layout.keys() and all((array == ones).all() for array in arrays.values())


def test_a_request_has_the_bytes_that_the_docs_show():
    (body,) = pack(np.ones((1, 3), FLOAT32), np.array([[True, False, True]]))
    expected = "0801 1002 3216 0a07" + b"request".hex() + "1201a0 1a08 0000803f 0000803f"
    assert codec.encode(Frame("request", 1, 2, {}, messages=body)) == bytes.fromhex(expected)


@settings(max_examples=150)
@given(cases, st.binary(max_size=80), st.booleans())
def test_arbitrary_bytes_are_sound_or_refused(name, noise, after_a_good_frame):
    assert_sound_or_refused(name, CASES[name][2] * after_a_good_frame + noise)


@settings(max_examples=300)
@given(cases, st.data())
def test_mutated_frames_are_sound_or_refused(name, data):
    payload = bytearray(CASES[name][2])
    for _ in range(data.draw(st.integers(1, 3))):
        place, new = data.draw(st.integers(0, len(payload))), data.draw(st.binary(max_size=4))
        payload[place : place + data.draw(st.sampled_from([len(new), 0, 1, 10**6]))] = new
    assert_sound_or_refused(name, bytes(payload))


@settings(max_examples=300)
@given(cases, st.data())
def test_well_formed_frames_with_any_content_are_sound_or_refused(name, data):
    wire = pb.Frame.FromString(CASES[name][2])
    body = getattr(wire, wire.WhichOneof("body"))
    part = data.draw(
        st.sampled_from([part.name for part in body.DESCRIPTOR.fields if part.type == part.TYPE_BYTES])
    )
    size = len(getattr(body, part))
    pattern = data.draw(st.binary(min_size=1, max_size=4))
    setattr(body, part, (pattern * (size + 40))[: data.draw(st.just(size) | st.integers(0, 40))])
    assert_sound_or_refused(name, wire.SerializeToString())


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("action", {"epoch": 4}, "epoch 4, step 2, where"),
        ("action", {"step": 1}, "epoch 3, step 1, where"),
        ("action", {"messages": {"kind": "action"}}, "its action is missing"),
        ("action", {"action": {"action": np.full(10, 2, INT32).tobytes()}}, "outside -1 to 1"),
        ("action", {"action": {"action": bytes(36)}}, "the 36 bytes of action"),
        ("observation", {"observation": {"reward": np.full(10, np.inf, FLOAT32).tobytes()}}, "not finite"),
        ("observation", {"observation": {"truncated": b"\2" * 10}}, "neither 0 nor 1"),
        ("request", {"messages": {"kind": "response"}}, "it is the 'response'"),
        ("request", {"messages": {"type": pb.VALUE_TYPE_INT32}}, "not float32"),
        ("request", {"messages": {"present": b"\x80\0"}}, r"16 bytes of its values are no float32\[1\]"),
        ("request", {"messages": {"present": b"\x80"}}, "1 bytes to mark 10 slots"),
        ("request", {"messages": {"values": np.full(4, np.nan, FLOAT32).tobytes()}}, "not finite"),
    ],
)
def test_a_refusal_says_what_is_wrong(name, change, reason):
    # Of a field that comes twice, protobuf keeps the later.
    with pytest.raises(BadFrame, match=f"from role 1: .*{reason}"):
        receive(name, CASES[name][2] + pb.Frame(**change).SerializeToString())
