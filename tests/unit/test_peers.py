"""The exchange primitive, as a protocol's author meets it."""

import numpy as np
import pytest

from quidpro.errors import BadFrame
from quidpro.exchange.peers import Peers
from tests.support.runs import memory_meshes, plan_for, together

ALL = np.ones((1, 2), bool)


@pytest.fixture
def trio():
    """Three agents, in a round of one seed and two episodes."""
    plan = plan_for("agents=3 episodes=2")
    meshes = memory_meshes(plan)
    agents = [Peers(plan, plan.run.all_seeds, meshes[name], plan.peers(name)) for name in plan.agents]
    for peers in agents:
        peers.begin(1)
        peers.set_slots(0, ALL)
    return agents


def test_an_inbox_is_in_the_order_of_the_senders_whoever_speaks_first(trio):
    last, _, _ = together(*(trio[agent].exchange("word", 10 + agent) for agent in (2, 1, 0)))
    assert last.values.tolist() == [[[10, 10]], [[11, 11]]]


def test_a_zero_is_a_message_and_nothing_is_none(trio):
    sent = [
        ([[0.0, 5.0]], [[True, False]]),
        ([[-2.0, 5.0]], [[True, False]]),
        ([[1.0, 1.0]], [[False, False]]),
    ]
    *_, inbox = together(
        *(
            peers.exchange("word", values, np.array(where))
            for peers, (values, where) in zip(trio, sent, strict=True)
        )
    )
    assert inbox.arrived.tolist() == [[[True, False]], [[True, False]]]
    assert [summary().tolist() for summary in (inbox.largest, inbox.smallest, inbox.total)] == [
        [[0, 0]],
        [[-2, 0]],
        [[-2, 0]],
    ]
    assert [peers.count_sent()["messages"].tolist() for peers in trio] == [[2], [2], [0]]


def test_each_peer_can_be_told_a_vector_of_its_own(trio):
    values = np.arange(12).reshape(2, 1, 2, 3)
    first, second, _ = together(*(peers.exchange("word", values, each=True) for peers in trio))
    assert np.array_equal(first.values, values[[0, 0]])
    assert np.array_equal(second.values, values)


def test_an_agent_neither_tells_nor_heeds_a_peer_out_of_its_reach(trio):
    trio[0].set_slots(0, ALL, neighbours=np.array([ALL, ~ALL]))
    first, second, third = together(*(peers.exchange("word", 1.0) for peers in trio))
    assert first.total().tolist() == third.total().tolist() == [[1, 1]]
    assert second.total().tolist() == [[2, 2]]


def test_a_sender_may_reuse_its_array_once_it_is_sent(trio):
    values = np.ones((1, 2), np.float32)
    message, *_ = [peers.send("word", values) for peers in trio]
    values[:] = 7
    (inbox,) = together(trio[0].receive("word", message))
    assert inbox.total().tolist() == [[2, 2]]


@pytest.mark.parametrize(
    ("values", "where", "reason"),
    [
        ([1, 2, 3], None, r"the word has shape \[3\], which must begin with \[1, 2\]"),
        (np.ones((1, 2, 0)), None, "would hold no number"),
        (2**32 + 5, None, "int32 cannot"),
        (1.0, [[0, 1]], r"`where` is int64\[1, 2\], not bool\[1, 2\]"),
        (1.0, [True, False], r"`where` is bool\[2\]"),
    ],
)
def test_what_would_arrive_as_something_else_is_refused_by_its_sender(trio, values, where, reason):
    with pytest.raises(ValueError, match=reason):
        trio[0].send("word", values, where)


@pytest.mark.parametrize(("value", "total"), [(True, 2), (np.uint8(200), 400)])
def test_a_total_is_not_held_to_the_type_of_one_message(trio, value, total):
    first, *_ = together(*(peers.exchange("word", value) for peers in trio))
    assert first.total().tolist() == [[total, total]]


@pytest.mark.parametrize(
    ("kind", "value", "reason"),
    [
        ("word", np.nan, "not finite"),
        ("word", 1, "not float32"),
        ("other", 1.0, "'other' of epoch 1, step 0"),
    ],
)
def test_a_message_that_is_not_the_one_due_is_refused_with_its_sender(trio, kind, value, reason):
    trio[1].send("word", 1.0)
    trio[2].send(kind, value)
    with pytest.raises(BadFrame, match=f"from role 2: .*{reason}"):
        together(trio[0].exchange("word", 1.0))


def test_heed_all_takes_what_comes_from_out_of_reach(trio):
    trio[0].set_slots(0, ALL, neighbours=np.array([~ALL, ~ALL]))
    first, *_ = together(*(peers.exchange("word", 1.0, heed_all=True) for peers in trio))
    assert first.total().tolist() == [[2, 2]]


def test_a_number_out_of_range_is_refused_with_its_sender(trio):
    trio[1].send("word", 2)
    trio[2].send("word", 3)
    with pytest.raises(BadFrame, match="from role 2: values holds a number outside 0 to 2"):
        together(trio[0].exchange("word", 0, within=range(3)))
