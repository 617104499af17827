import numpy as np
import pytest

from quidpro.errors import BadFrame, BadInput
from tests.support.in_process import RECORDER, Stage
from tests.support.runs import plan_for

THREE = f"game=public-goods agents=3 game.steps=2 protocol=contract protocol.max_fine=5 learner={RECORDER}"


def fines_seen(stage):
    """[agent, seed, episode]: the fine that each learner was shown."""
    return np.array([(stage.rollout(agent).observations[0, ..., -1] + 1) * 2.5 for agent in range(3)])


def transfers(stage):
    return np.array([stage.rollout(agent).shaped - stage.rollout(agent).rewards for agent in range(3)])


def overpay(stage, kind, amount):
    """Makes agent 0 send that amount in every slot."""
    peers = stage.roles["0"].peers
    send = peers.send
    peers.send = lambda name, *more, **named: (
        send(name, amount) if name == kind else send(name, *more, **named)
    )


@pytest.mark.parametrize("window", [1, "episode"])
def test_a_defector_pays_the_fine_to_the_others_in_equal_parts(window):
    stage = Stage(f"{THREE} network.window={window}")
    stage.play()
    fines = fines_seen(stage)
    assert (fines == fines[0]).all() and len(np.unique(fines)) == 11
    paid = fines[0] * np.array([stage.rollout(agent).actions == 1 for agent in range(3)])
    np.testing.assert_allclose(transfers(stage), -paid + (paid.sum(axis=0) - paid) / 2, atol=1e-5)


def test_one_refusal_leaves_no_fine():
    stage = Stage(f"{THREE} protocol.explore_epochs=0")
    figures = stage.play()
    proposal, *answers = (stage.roles[agent].protocol.bargainer.rollout.actions[0] for agent in "012")
    agreed = np.all(answers, axis=0)
    assert 0 < agreed.mean() < 0.5 and figures["1"]["agreement_rate"] == agreed.mean()
    np.testing.assert_allclose(fines_seen(stage), [agreed * proposal / 2] * 3, atol=1e-5)


@pytest.mark.parametrize("kind", ["proposal", "transfer"])
def test_a_fine_out_of_range_is_refused_with_its_sender_named(kind):
    stage = Stage(THREE)
    peers = stage.roles["0"].peers
    send = peers.send
    peers.send = lambda name, values, *more, **named: send(
        name, values - 500 if name == kind else values, *more, **named
    )
    with pytest.raises(BadFrame, match=r"from role 0.*outside 0 to"):
        stage.play()


def test_without_messages_there_is_no_contract():
    stage = Stage(f"{THREE} network.loss=1")
    stage.play()
    assert not fines_seen(stage).any() and not transfers(stage).any()


def test_play_is_learnt_in_the_first_phase_and_bargaining_in_the_second():
    stage = Stage("game=pd protocol=contract protocol.explore_epochs=2")
    agent = stage.roles["1"]
    networks = agent.learner.actor, agent.protocol.bargainer.actor

    def changed():
        before = [network.array.copy() for network in networks]
        stage.play()
        return [(network.array != old).any() for network, old in zip(networks, before, strict=True)]

    assert [changed() for _ in range(3)] == [[True, False], [True, False], [False, True]]


@pytest.mark.parametrize(
    ("words", "boundary"),
    [("", 2500), ("epochs=1000", 625), ("profile=tuned", 250), ("epochs=8 protocol.explore_epochs=9", 9)],
)
def test_by_default_even_a_short_run_reaches_the_bargaining(words, boundary):
    assert plan_for(f"game=pd protocol=contract {words}").run.protocol.options["explore_epochs"] == boundary


def test_a_contract_brings_cooperation_to_the_prisoners_dilemma():
    figures = Stage("game=pd protocol=contract profile=tuned protocol.explore_epochs=120 seeds=3").play(240)
    assert figures["env"]["efficiency"].min() > -2.1
    assert figures["0"]["agreement_rate"].min() > 0.95 and figures["0"]["fine"].min() > 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("game=coin", "a defecting action to fine"),
        ("game=public-goods agents=4 network.topology=ring", "must hear every other"),
        ("game=pd population.0.protocol.max_fine=9", "hold for all agents"),
    ],
)
def test_what_a_contract_cannot_serve_is_refused(words, cause):
    with pytest.raises(BadInput, match=cause):
        plan_for(f"protocol=contract {words}")


@pytest.mark.parametrize("words", ["", "protocol.explore_epochs=0"])
def test_a_transfer_counts_for_no_more_than_a_share_of_the_fine_in_force(words):
    stage = Stage(f"{THREE} {words}")
    overpay(stage, "transfer", 5.0)
    stage.play()
    fines, defected = fines_seen(stage)[1], [stage.rollout(agent).actions == 1 for agent in range(3)]
    np.testing.assert_allclose(transfers(stage)[1], fines * (0.5 + defected[2] / 2 - defected[1]), atol=1e-5)


@pytest.mark.parametrize(("amount", "counted"), [(1000.0, 0.5), (-1000.0, 0)])
def test_a_gift_counts_for_no_more_than_a_neighbours_share_of_one(amount, counted):
    stage = Stage(f"game=public-goods agents=3 protocol=gifting learner={RECORDER}")
    overpay(stage, "gift", amount)
    stage.play()
    gave = [stage.rollout(agent).actions == 2 for agent in range(3)]
    np.testing.assert_allclose(transfers(stage)[1], counted + gave[2] / 2 - gave[1], atol=1e-5)
