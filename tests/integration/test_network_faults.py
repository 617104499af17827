import time

import numpy as np
import pytest

from orchestrator.runtime.capacity import check_capacity
from orchestrator.runtime.placement import place_roles
from quidpro.errors import BadInput
from quidpro.exchange.faults import Faults
from quidpro.exchange.peers import Peers
from quidpro.exchange.uplink import link_bytes
from quidpro.settings.selection import parse_selection, selects
from quidpro.wire.frames import Frame, Messages
from tests.support.runs import memory_meshes, metrics_bytes, plan_for, together

EVERYTHING = (
    "network.loss=0.2 network.burst=3 network.delay_ms=0.2 network.jitter_ms=0.2 network.deadline_ms=0.35 "
    "network.partition.agents=0-1 network.partition.epochs=2 network.outage.agents=1 network.outage.epochs=3"
)


def arrivals(words, epoch=1, window=None, kind="word"):
    """[receiver, sender, step, seed, episode] when all tell all at every step. An agent hears itself."""
    plan = plan_for(words)
    steps, meshes, heard = plan.game.steps, memory_meshes(plan), []
    agents = [Peers(plan, plan.run.all_seeds, meshes[name], plan.peers(name)) for name in plan.agents]
    for peers in agents:
        peers.begin(epoch)
    for step in range(0, steps, window or steps):
        for peers in agents:
            peers.set_slots(step, np.ones((window or steps, plan.run.seeds, plan.run.episodes), bool))
        inboxes = together(*(peers.exchange(kind, 1.0) for peers in agents))
        assert all(np.array_equal(inbox.values, inbox.arrived) for inbox in inboxes)
        heard.append([np.insert(inbox.arrived, agent, True, axis=0) for agent, inbox in enumerate(inboxes)])
    heard = np.concatenate(heard, axis=2)
    for receiver, name in enumerate(plan.agents):
        for sender in plan.peers(name):
            counts, link = meshes[name].meter.traffic[sender, name, kind], heard[receiver, int(sender)]
            assert (counts.delivered, counts.dropped) == (link.sum(), (~link).sum())
    return heard


def losses(words, **options):
    """[step, episode] on one link."""
    return ~arrivals(f"game.steps=400 episodes=200 {words}", **options)[0, 1, :, 0]


def mean_burst(lost):
    return lost[:-1].sum() / (lost[:-1] & ~lost[1:]).sum()


def test_plain_loss_takes_its_share_and_forgets_the_step_before():
    lost = losses("network.loss=0.2")
    assert lost.mean() == pytest.approx(0.2, abs=0.005)
    assert mean_burst(lost) == pytest.approx(1 / 0.8, rel=0.02)


@pytest.mark.parametrize(("loss", "burst"), [(0.2, 1), (0.1, 8), (0.7, 4)])
def test_bursts_take_the_same_share_and_last_as_long_as_asked(loss, burst):
    lost = losses(f"network.loss={loss} network.burst={burst}")
    assert lost.mean() == pytest.approx(loss, abs=0.012)
    assert mean_burst(lost) == pytest.approx(burst, rel=0.08)


def test_a_burst_takes_every_kind_of_message_and_plain_loss_each_on_its_own():
    bursts, plain = "network.loss=0.5 network.burst=4", "network.loss=0.5"
    assert np.array_equal(losses(bursts), losses(bursts, kind="other"))
    assert (losses(plain) == losses(plain, kind="other")).mean() == pytest.approx(0.5, abs=0.01)


def test_links_epochs_and_seeds_each_have_their_own_losses():
    first, second = (arrivals("agents=3 seeds=2 network.loss=0.5", epoch) for epoch in (1, 2))
    for other in (first[1, 0], first[0, 2], first[2, 1], second[0, 1], first[0, 1, :, ::-1]):
        assert (first[0, 1] == other).mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(("deadline", "late"), [(0.5, 1), (2.5, 0.25), (3, 0)])
def test_a_deadline_loses_the_delays_that_are_past_it(deadline, late):
    lost = losses(f"network.delay_ms=2 network.jitter_ms=1 network.deadline_ms={deadline}")
    assert lost.mean() == pytest.approx(late, abs=0.005)


def test_a_delay_is_waited_for_and_a_deadline_ends_the_wait():
    began = time.perf_counter()
    # An hour's delay would outlast the test's own time limit.
    assert not arrivals("game.steps=3 network.delay_ms=3600000 network.deadline_ms=40", window=1)[0, 1].any()
    assert time.perf_counter() - began >= 3 * 0.04


def test_a_delay_shows_in_round_times_and_changes_no_result(train):
    words = "game.steps=4 transport=memory"
    slow = train(f"{words} network.delay_ms=20 network.jitter_ms=5")
    assert slow.summary["round_seconds"]["request"]["median"] > 0.015
    assert slow.summary["train_seconds"] > 3 * 4 * 3 * 0.015
    assert metrics_bytes(slow) == metrics_bytes(train(words))


@pytest.mark.parametrize(("deadline", "late"), [(2, 1), (3.5, 0.25), (4, 0)])
def test_only_what_a_straggler_sends_misses_the_deadline(deadline, late):
    delays = (
        "network.delay_ms=1 network.jitter_ms=1 network.stragglers.agents=1 network.stragglers.delay_ms=2"
    )
    lost = ~arrivals(f"agents=3 episodes=100 {delays} network.deadline_ms={deadline}")
    assert lost[[0, 2], 1].mean() == pytest.approx(late, abs=0.01)
    assert not lost[:, [0, 2]].any()


@pytest.mark.parametrize(
    ("words", "least_step_s"),
    [
        ("transport=memory network.env_delay_ms=20", 2 * 0.02),
        ("transport=memory network.stragglers.agents=1 network.stragglers.delay_ms=10", 3 * 0.01),
        # In 8 steps the server sends 30 frames of 64 bytes and more, each in a packet. A burst is free.
        *(
            (f"transport={transport} network.bandwidth_mbps=0.1", (30 * (64 + 66) - 1514) / 1e5)
            for transport in ("memory", "grpc", "mqtt")
        ),
    ],
)
def test_a_slow_network_takes_its_time_and_changes_no_result(train, words, least_step_s):
    tiny = "agents=3 game.steps=4 episodes=1 epochs=2"
    slow, quick = train(f"{tiny} {words}"), train(f"{tiny} {words.split()[0]}")
    assert slow.summary["train_seconds"] > 2 * 4 * least_step_s
    assert metrics_bytes(slow) == metrics_bytes(quick)
    assert slow.traffic.equals(quick.traffic)


def test_all_seeds_and_links_of_a_role_share_its_uplink():
    plan = plan_for("agents=3 seeds=2 transport=memory network.bandwidth_mbps=1")
    assert len(place_roles(plan, cores=2)) == 1
    meshes, frame = memory_meshes(plan), Frame("word", 1, 0, {}, messages=Messages(values=bytes(3000)))

    async def send_to_both():
        began = time.perf_counter()
        meshes["0"].send(("1", "2"), frame)
        await meshes["2"].receive(("0",), "word", 1, 0)
        return time.perf_counter() - began

    assert together(send_to_both())[0] > (2 * (3000 + 3 * 66) - 1514) * 8 / 1e6 - 0.001


@pytest.mark.parametrize(
    ("written", "encrypted", "expected"),
    [(58, False, 124), (58, True, 146), (1448, False, 1514), (1449, False, 1581), (20_000, True, 20_968)],
)
def test_a_write_takes_the_headers_of_its_records_and_segments(written, encrypted, expected):
    assert link_bytes(written, encrypted) == expected


def test_an_uplink_too_slow_for_the_timeout_is_refused_with_one_that_will_do():
    words = "protocol=dcl agents=4 network.bandwidth_mbps=0.01"
    with pytest.raises(BadInput, match=r"set timeout_s to \d+") as refusal:
        check_capacity(plan_for(words))
    check_capacity(plan_for(f"{words} timeout_s={str(refusal.value).split()[-3]}"))


@pytest.mark.parametrize(
    ("words", "groups"),
    [
        ("network.partition.agents=0,3 network.partition.epochs=2-3,5-", "abba"),
        ("network.outage.agents=0,3 network.outage.epochs=2-3,5-", "abbc"),
        ("network.outage.epochs=2-3,5-", "abcd"),
    ],
)
def test_a_cut_parts_its_agents_in_its_epochs_only(words, groups):
    parted = [[one == other for other in groups] for one in groups]
    for epoch in range(1, 7):
        heard = arrivals(f"agents=4 game.steps=2 {words}", epoch).mean(axis=(2, 3, 4))
        assert np.array_equal(heard, np.ones((4, 4)) if epoch in (1, 4) else parted)


@pytest.mark.parametrize("faults", ["network.loss=0.3", EVERYTHING])
def test_neither_the_window_nor_other_seeds_change_a_fate(faults):
    words = f"agents=3 game.steps=12 {faults}"
    whole = arrivals(f"{words} seeds=3")
    for window in (1, 4):
        assert np.array_equal(arrivals(f"{words} seed=1", window=window), whole[:, :, :, 1:2])


def test_faults_are_the_same_and_add_up_on_grpc_and_in_memory(train):
    words = f"agents=3 seeds=2 game.steps=8 {EVERYTHING}"
    wired, local = train(words), train(words, transport="memory")
    assert metrics_bytes(wired) == metrics_bytes(local)
    of_frames = ["bytes", "empty_frames"]
    assert wired.traffic.drop(columns=of_frames).equals(local.traffic.drop(columns=of_frames))
    assert wired.traffic.eval("messages == delivered + dropped").all()
    dropped = wired.traffic.groupby("kind")["dropped"].sum()
    assert set(dropped.index[dropped > 0]) == {"improvement", "request", "response"}


@pytest.mark.parametrize("typed", ["1-3 7", "1 - 3, 7", "1–3,7", [1, 2, 3, 7], ["1-3", 7]])
def test_a_selection_reads_alike_however_it_is_typed(typed):
    assert [number for number in range(10) if selects(parse_selection(typed), number)] == [1, 2, 3, 7]


def test_an_open_range_does_not_swallow_the_number_after_it():
    assert [number for number in range(7) if selects(parse_selection("5- 2"), number)] == [2, 5, 6]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("network.loss=0.9 network.burst=2", "raise network.burst"),
        ("network.jitter_ms=5", "cannot exceed network.delay_ms"),
        ("network.delay_ms=5000", "set timeout_s to 50"),
        ("network.env_delay_ms=5000", "env_delay_ms: .* set timeout_s to 50"),
        ("network.stragglers.agents=1 network.stragglers.delay_ms=5000", "stragglers.delay_ms: .* to 50"),
        ("network.stragglers.agents=3 network.stragglers.delay_ms=5", "has no number 3"),
        ("network.bandwidth_mbps=0", "network.bandwidth_mbps"),
        ("network.partition.epochs=3", "needs network.partition.agents"),
        ("network.partition.agents=0-2", "that is every agent"),
        ("network.outage.agents=1-3", "has no number 3"),
        ("network.outage.epochs=9-2", "runs backwards"),
        ("network.outage.epochs=0", "epochs count from 1"),
        ("network.outage.epochs=1,000-2,000", "without thousands separators"),
        ("trace.epochs=1,500", "without thousands separators"),
        ("trace.epochs=5.000", "write a number or ranges"),
        ("network.outage.epochs=soon", "write a number or ranges"),
    ],
)
def test_faults_that_make_no_sense_are_refused(words, reason):
    with pytest.raises(BadInput, match=reason):
        plan_for(f"agents=3 {words}")


def test_a_kind_sent_before_and_after_a_step_has_a_fate_for_each():
    faults = Faults(plan_for("network.loss=0.5 episodes=200"), range(1), "0", ["1"], 1)
    before, after = (faults.damage("word", 1, 0, slots).dropped for slots in ((1, 200), (1, 1, 200)))
    assert 0.3 < np.mean(before == after) < 0.7
    # The window decides which of the two is first in an epoch.
    faults = Faults(plan_for("network.loss=0.5 episodes=200"), range(1), "0", ["1"], 1)
    assert np.array_equal(faults.damage("word", 1, 0, (1, 1, 200)).dropped, after)
