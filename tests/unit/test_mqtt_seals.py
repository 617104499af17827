from hypothesis import given
from hypothesis import strategies as st

from quidpro.transports.seals import SealedLink, sealed


def ends(sender="0", receiver="1", key="key of 0 and 1"):
    return SealedLink(sender, receiver, key), SealedLink(receiver, sender, key)


@given(st.permutations(range(6)))
def test_frames_come_out_once_and_in_order_however_they_arrive(order):
    sender, receiver = ends()
    frames = [b"frame %d" % number for number in range(6)]
    publishes = [sealed([sender], frame) for frame in frames]
    assert [frame for number in order * 2 for frame in receiver.open(publishes[number])] == frames


def test_a_replay_is_not_taken_for_a_frame_whose_number_ends_alike():
    sender, receiver = ends()
    publishes = [sealed([sender], b"same") for _ in range(257)]
    assert all(receiver.open(publish) for publish in publishes[:256])
    assert receiver.open(publishes[0]) == []
    assert receiver.open(publishes[256]) == [b"same"]


@given(st.integers(0, 8 * 13 - 1), st.binary(max_size=30))
def test_a_changed_bit_or_a_strangers_bytes_give_no_frame_and_do_no_harm(bit, noise):
    sender, receiver = ends()
    publish = sealed([sender], b"frame")
    assert receiver.open((int.from_bytes(publish) ^ 1 << bit).to_bytes(len(publish))) == []
    assert receiver.open(noise) == []
    assert receiver.open(publish) == [b"frame"]


def test_a_roles_own_frame_sent_back_to_it_is_not_its_peers():
    sender, _ = ends()
    assert sender.open(sealed([sender], b"frame")) == []


def test_one_receiver_of_a_shared_frame_cannot_make_one_for_another():
    (to_one, one), (to_two, two) = ends(), ends("0", "2", "key of 0 and 2")
    one_as_zero = [SealedLink("0", receiver, "key of 0 and 1") for receiver in "12"]
    assert two.open(sealed(one_as_zero, b"forged"), 1, 2) == []
    publish = sealed([to_one, to_two], b"real")
    assert one.open(publish, 0, 2) == two.open(publish, 1, 2) == [b"real"]
