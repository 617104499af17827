"""DRIVE, MEDIATE, gifting and inequity aversion, against steps worked out by hand."""

import numpy as np
import pytest

from agent_node import IDLE, Learner, Rollout, Spaces, Window
from agent_node.protocols import find_protocol
from agent_node.seat import Seat
from orchestrator.experiments.checking.dry_run import dry_run
from quidpro.exchange.peers import Peers
from tests.support.runs import memory_meshes, plan_for, together

GIVE = 4


class Puppet(Learner):
    """Values every state alike, and gives whenever it may."""

    value = 0.0

    def act(self, rollout, step):
        may_give = True if rollout.allowed is None else rollout.allowed[step, ..., GIVE]
        return np.where(may_give, GIVE, np.zeros(self.seat.batch, int))

    def values(self, rollout, steps):
        return np.full((steps.stop - steps.start + 1, *self.seat.batch), self.value, np.float32)


class Table:
    """The agents of one seed on Coin's spaces, with rewards dealt as [agent][step][episode]."""

    def __init__(self, words, rewards):
        rewards = np.array(rewards, np.float32)
        agents, steps, episodes = rewards.shape
        plan = plan_for(f"{words} agents={agents} game.steps={steps} episodes={episodes} transport=memory")
        meshes, self.protocols, self.rollouts = memory_meshes(plan), [], []
        for agent, role in enumerate(plan.agents):
            seat, choice = Seat(plan, plan.run.all_seeds, role), plan.run.member(agent).protocol
            peers = Peers(plan, seat.seeds, meshes[role], plan.peers(role))
            kind = find_protocol(choice.name)
            protocol = kind(kind.Settings(**choice.options), seat, peers)
            spaces = protocol.extend(Spaces(1, 4))
            protocol.learner = Puppet(None, seat, spaces)
            rollout = Rollout(seat, spaces, 1, "uint8")
            rollout.rewards[:, 0] = rewards[agent]
            protocol.begin(rollout)
            self.protocols.append(protocol)
            self.rollouts.append(rollout)

    def each(self, job):
        return together(*map(job, self.protocols, self.rollouts, strict=True))

    def shape(self, reach=None):
        """[agent][step][episode]. `reach` is [agent][peer], for all steps."""

        async def shape(protocol, rollout):
            near = None
            if reach is not None:
                near = np.array(reach[protocol.seat.agent], bool)[:, None, None, None] & rollout.active
            protocol.peers.set_slots(0, rollout.active, near)
            return await protocol.shape(
                Window(rollout, slice(0, len(rollout.active)), near, protocol.learner)
            )

        return np.array(self.each(shape))[:, :, 0]

    def finish(self, values):
        """Ends an epoch in which each agent's critic gave one value. Returns the tokens for the next."""

        async def finish(protocol, rollout):
            protocol.learner.value = values[protocol.seat.agent]
            protocol.peers.set_epoch_slots()
            await protocol.finish(rollout)
            return protocol.figures(rollout)["token"][0]

        return self.each(finish)

    def messages(self, kind):
        return [protocol.peers.count_sent()[f"messages_{kind}"][0] for protocol in self.protocols]


def test_drive_hands_a_thief_its_victims_loss():
    # Agent 0 asks with 1 and hears −2 − 1 and 0 − 1. Agent 2 asks with 0, and hears 1 − 0 and −2 − 0.
    table = Table("protocol=drive", [[[1]], [[-2]], [[0]]])
    assert table.shape().ravel().tolist() == [1 - 3 - 1, -2 + 3, 0 - 2 + 1]
    assert table.messages("request") == [2, 0, 2]


def test_drive_answers_with_the_mean_over_all_episodes_so_far():
    # Agent 1 never improves, and its means are −2 after one step and −3 after two.
    shaped = Table("protocol=drive", [[[1, 2], [0, 4]], [[-1, -3], [-2, -6]]]).shape()
    assert shaped[0].tolist() == [[-2, -2], [-3, -3]]


def test_a_drive_agent_that_sends_no_response_pays_for_none():
    shaped = Table("protocol=drive deviants.1=no-responses", [[[1]], [[-2]]]).shape()
    assert shaped.ravel().tolist() == [1, -2]


def test_drive_normalises_advantages_as_its_authors_do():
    assert plan_for("protocol=drive").run.learner.options["normalise"]
    assert not plan_for("protocol=mate").run.learner.options["normalise"]


def shaped_beside_a_cheat(words, kinds, rewards):
    """Agent 0's shaped rewards, when agent 1 sends the given number in every slot of some kinds."""
    table = Table(words, [[[reward] for reward in rewards], [[-1]] * len(rewards)])
    peers = table.protocols[1].peers
    honestly = peers.exchange

    def cheat(kind, values, where=None, **options):
        return honestly(kind, kinds[kind]) if kind in kinds else honestly(kind, values, where, **options)

    peers.exchange = cheat
    return table.shape()[0].ravel().tolist()


@pytest.mark.parametrize(
    ("protocol", "kinds", "shaped"),
    [
        # Agent 0 asks at the first step, and not at the second.
        ("mate", {"response": -1000.0}, [5 - 1, -1]),
        ("mate", {"response": 1000.0}, [5 + 1, -1]),
        ("mate population.1.protocol.token=3", {"response": -1000.0}, [5 - 3, -1]),
        ("mate deviants.0=no-requests", {"response": -1000.0}, [5, -1]),
        ("mate", {"request": -1000.0, "response": 0.0}, [5, -1]),
        ("mate", {"request": 1000.0, "response": 0.0}, [5 + 1, -1 + 1]),
        ("mediate protocol.token=2", {"response": -1000.0}, [5 - 2, -1]),
        ("mediate protocol.token=2 protocol.consensus=false", {"response": -1000.0}, [5 - 2, -1]),
        # Its request is its own improvement of 5, with the other's of −1.
        ("si-mate", {"response": -1000.0}, [5 - 4, -1]),
        ("si-mate", {"request": -1000.0, "response": 0.0}, [5, -1]),
        ("drive", {"response": -3.0}, [5 - 3, -1]),
        # These follow a peer's private rewards or critic, so an honest peer may send any size.
        ("drive", {"request": 1000.0, "response": 0.0}, [5 + 995, -1 + 998]),
        ("si-mate", {"request": 1000.0, "response": 0.0}, [5 + 1000, -1 + 1000]),
    ],
)
def test_a_cheats_token_counts_only_where_and_as_far_as_the_protocol_allows(protocol, kinds, shaped):
    assert shaped_beside_a_cheat(f"protocol={protocol}", kinds, [5, -1]) == shaped


def test_inequity_aversion_charges_envy_and_guilt_on_smoothed_rewards():
    words = (
        "protocol=inequity-aversion game.gamma=1 protocol.smoothing=0.5 protocol.alpha=2 protocol.beta=0.5"
    )
    # The smoothed rewards are 4, 2, 0 and then 2, 1, 6.
    shaped = Table(words, [[[4], [0]], [[2], [0]], [[0], [6]]]).shape()[..., 0]
    assert shaped[:, 0].tolist() == [4 - 0.5 * 6 / 2, 2 - (2 * 2 + 0.5 * 2) / 2, 0 - 2 * 6 / 2]
    assert shaped[:, 1].tolist() == [-(2 * 4 + 0.5 * 1) / 2, -2 * 6 / 2, 6 - 0.5 * 9 / 2]


def test_inequity_aversion_does_not_take_silence_for_poverty():
    assert Table("protocol=inequity-aversion network.loss=1", [[[4]], [[2]]]).shape().ravel().tolist() == [
        4,
        2,
    ]


@pytest.mark.parametrize(("kind", "price"), [("zero-sum", 1), ("budget", 0)])
def test_a_gift_is_split_among_the_neighbours(kind, price):
    table = Table(f"protocol=gifting protocol.kind={kind}", [[[3]], [[0]], [[0]]])
    table.rollouts[0].actions[:] = GIVE
    assert table.shape().ravel().tolist() == [3 - price, 0.5, 0.5]
    assert table.shape(reach=[[0, 1], [1, 1], [1, 1]]).ravel().tolist() == [3 - price, 0, 1]
    assert table.shape(reach=[[0, 0], [1, 1], [1, 1]]).ravel().tolist() == [3, 0, 0]


def test_a_gift_reaches_a_neighbour_that_cannot_see_the_giver():
    table = Table("protocol=gifting", [[[0]], [[0]]])
    table.rollouts[0].actions[:] = GIVE
    assert table.shape(reach=[[1], [0]]).ravel().tolist() == [-1, 1]


@pytest.mark.parametrize(("near", "gives"), [(True, [0, 0, 1, 0, 1, 1, 0]), (False, [0, 0, 1, 1, 1, 1, 1])])
def test_a_budget_holds_the_positive_rewards_less_the_gifts_that_found_a_taker(near, gives):
    rewards = [[[reward] for reward in (0.5, 0.5, -2, 2, 0, 0, 0)]] * 2
    table = Table("protocol=gifting protocol.kind=budget", rewards)

    async def play(protocol, rollout):
        actions = []
        for step, active in enumerate(rollout.active):
            protocol.peers.set_slots(step, active, np.full((1, *active.shape), near))
            actions.append((await protocol.act(rollout, step)).item())
        return actions

    assert table.each(play)[0] == [IDLE if gift else 0 for gift in gives]


def test_a_mediate_token_follows_the_relative_change_in_value():
    table = Table(
        "protocol=mediate protocol.consensus=false", [[[-2], [1]], [[0], [3]], [[0], [0]], [[1], [1]]]
    )
    assert table.finish([2, 4, 1, 1]) == pytest.approx([0.1] * 4)
    # The lowest rewards other than 0 are −2, 3, none and 1. No token falls below 0.
    assert table.finish([3, 8, 5, -9]) == pytest.approx([0.1 + 0.1 * 2 * 0.5, 0.1 + 0.1 * 3 * 1, 0.1, 0])


def unequal_tokens(words, agents=5):
    tokens = " ".join(f"population.{agent}.protocol.token={agent + 1}" for agent in range(agents))
    return Table(f"protocol=mediate {words} {tokens}", [[[1]]] * agents)


@pytest.mark.parametrize(
    ("topology", "relays"), [("full", 1), ("ring", 2), ("star", 2), ("0-1,1-2,2-3,3-4", 4)]
)
def test_consensus_finds_the_mean_token_on_any_graph(topology, relays):
    table = unequal_tokens(f"network.topology={topology}")
    tokens = table.finish([1] * 5)
    assert tokens == pytest.approx([3] * 5) and len(set(tokens)) == 1
    degrees = [len(protocol.peers.names) for protocol in table.protocols]
    assert table.messages("share") == degrees
    assert table.messages("consensus") == [relays * degree for degree in degrees]
    for protocol, rollout in zip(table.protocols, table.rollouts, strict=True):
        protocol.begin(rollout)
    # All have improved, so each gets a request and a response of the common size.
    assert table.shape().ravel() == pytest.approx([1 + 3 + 3] * 5)


@pytest.mark.parametrize(("sovereign", "token"), [("false", 4.5 / 3), ("true", 5 / 3)])
def test_the_agreed_token_replaces_an_agents_own_unless_it_is_sovereign(sovereign, token):
    table = unequal_tokens(f"protocol.sovereign={sovereign} protocol.rate=1", agents=3)
    assert table.finish([1, 1, 1]) == pytest.approx([2] * 3)
    # Agent 0's value falls by 150%, which takes its token from 2 to 0.5, or from its own 1 to 0.
    assert table.finish([-0.5, 1, 1]) == pytest.approx([token] * 3)


def test_each_part_of_a_divided_graph_agrees_by_itself():
    assert unequal_tokens("network.topology=0-1,2-3,3-4").finish([1] * 5) == pytest.approx(
        [1.5, 1.5, 4, 4, 4]
    )


@pytest.mark.parametrize("damage", ["network.loss=0.1", "deviants.0=silent"])
def test_a_consensus_that_lacks_a_share_changes_nothing(damage):
    outcomes = set()
    for seed in range(12):
        tokens = unequal_tokens(f"{damage} seed={seed}", agents=4).finish([1] * 4)
        for own, token in enumerate(tokens, 1):
            assert token in (pytest.approx(2.5), own)
            outcomes.add(token == own)
    assert outcomes == ({True, False} if "loss" in damage else {True})


@pytest.mark.parametrize("words", ["", "network.loss=0.1", "protocol.consensus=false"])
def test_an_honest_peers_token_is_within_everyones_limit(words):
    for seed in range(8):
        table = unequal_tokens(f"{words} protocol.rate=1 seed={seed}", agents=3)
        # The tokens grow past the largest at the start, and then shrink.
        for epoch, value in enumerate([1, 9, 27, 9, 3], 1):
            for protocol in table.protocols:
                protocol.peers.begin(epoch)
            largest = max(table.finish([value] * 3))
            limits = [protocol.limit[0] for protocol in table.protocols]
            assert largest <= min(limits)
        assert words or limits == pytest.approx([2 + 8 + 2] * 3)


def test_an_agent_that_hears_nothing_keeps_its_own_token():
    assert unequal_tokens("network.loss=1").finish([1] * 5) == pytest.approx([1, 2, 3, 4, 5])


@pytest.mark.parametrize(
    "protocol", ["drive", "mediate", "inequity-aversion", "gifting protocol.kind=budget"]
)
def test_results_depend_on_neither_the_window_nor_a_restart(protocol):
    words = f"game=harvest agents=5 game.steps=12 episodes=3 epochs=4 seeds=2 protocol={protocol}"
    words += " network.loss=0.1 learner.hidden=8 transport=memory"
    whole = dry_run(plan_for(words))
    assert whole[4, "messages"].sum() > 0
    for key, values in dry_run(plan_for(f"{words} network.window=5"), restart_after=2).items():
        np.testing.assert_allclose(values, whole[key], rtol=1e-4, atol=1e-5, err_msg=str(key))


def test_consensus_crosses_real_sockets(train):
    traffic = train("protocol=mediate agents=4 network.topology=ring game.steps=3").traffic
    delivered = traffic.groupby("kind")["delivered"].sum()
    # Three epochs, and four links that are used both ways. A ring of four needs two relays.
    assert (delivered["share"], delivered["consensus"]) == (3 * 8, 3 * 8 * 2)
