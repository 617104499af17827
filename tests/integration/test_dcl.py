"""DCL in real runs."""

import numpy as np
import pytest

import orchestrator
from agent_node.agent import Agent
from agent_node.networks.batch import Batch
from env_server.games.base import Game, Outcome
from env_server.server import EnvServer
from quidpro.errors import BadFrame, BadInput
from quidpro.plan import GameSpec
from tests.support.runs import memory_meshes, metrics_bytes, plan_for, together

DCL = "protocol=dcl episodes=8"
# The tuned recipe, with its exploration cut short.
QUICK = "profile=tuned learner.entropy_epochs=60 learner.lr=0.02 episodes=64"


class Uneven(Game):
    """Agents of different sizes. Agent 0 leaves after step 2, and agent 1 after step 3 or 5 of 9."""

    def __init__(self, settings, agents):
        super().__init__(settings, agents)
        self.spec = GameSpec(steps=9, gamma=0.9, observation_sizes=(2, 5), action_counts=(3, 2))

    def reset(self, dice, episodes):
        self.clock, self.ends = 0, np.full((2, len(dice.generators), episodes), 2)
        self.ends[1] = 3 + np.arange(episodes) % 2 * 2

    def observe(self):
        return [np.full((*self.ends.shape[1:], size), self.clock, np.uint8) for size in (2, 5)]

    def step(self, actions):
        assert actions.min() >= 0 and actions[1].max() < 2
        self.clock += 1
        return Outcome(actions.astype(np.float32), terminated=self.ends == self.clock)


class Table:
    """All roles in this process, for looking inside them."""

    def __init__(self, words):
        plan = plan_for(f"protocol=dcl {words}" if "episodes=" in words else f"{DCL} {words}")
        self.meshes, self.epoch = memory_meshes(plan), 0
        self.server = EnvServer(plan, plan.run.all_seeds, self.meshes["env"])
        self.agents = [Agent(plan, plan.run.all_seeds, self.meshes[name]) for name in plan.agents]

    def play(self, epochs=1):
        """The figures of the last epoch."""
        for self.epoch in range(self.epoch + 1, self.epoch + epochs + 1):  # noqa: B020
            parts = together(*(role.play(self.epoch) for role in (self.server, *self.agents)))
        return {name: values for part in parts for name, values in part.items()}

    def sent(self, agent):
        """Messages to peers, by kind."""
        traffic = self.meshes[str(agent)].meter.traffic.items()
        return {kind: row.messages for (*_, kind), row in traffic if row.messages}


@pytest.mark.parametrize(
    "words",
    [
        "game=pd seeds=3",
        "game=coin agents=3 game.steps=5 protocol.plan_steps=2 profile=tuned network.loss=0.2 seeds=2",
    ],
)
def test_metrics_are_the_same_on_grpc_in_memory_and_after_a_resume(train, words):
    whole = train(f"{DCL} {words} epochs=4")
    halves = train(f"{DCL} {words} epochs=2 transport=memory")
    assert metrics_bytes(orchestrator.resume(halves.path, epochs=4, quiet=True)) == metrics_bytes(whole)
    assert (whole.path / "policy.png").exists() == ("game=pd" in words)


@pytest.mark.parametrize("variant", ["protocol.decentralized=true", "deviants.0=random", "network.loss=0.5"])
def test_stand_ins_and_old_weights_are_part_of_the_state(variant):
    first, second = (Table(f"game=grid game.steps=3 seeds=4 {variant}") for _ in range(2))
    first.play(2)
    second.epoch = 2
    for old, new in zip(first.agents, second.agents, strict=True):
        new.restore(old.state())
    np.testing.assert_equal(second.play(2), first.play(2))
    np.testing.assert_equal(second.agents[1].state(), first.agents[1].state())


def test_no_weights_cross_the_wire_in_the_decentralized_variant(train):
    traffic = train(f"{DCL} game=pd protocol.decentralized=true learner.hidden=64").traffic
    between_peers = traffic[(traffic["sender"] != "env") & (traffic["receiver"] != "env")]
    assert set(between_peers["kind"]) == {"proposal", "commitment", "fallback", "return"}
    assert (between_peers["messages"] == 3 * 8).all()
    # One network's middle layer would be 16 kB.
    assert between_peers["bytes"].sum() < 2000


def test_the_centralized_variant_sends_weights_and_the_observations_that_are_private():
    public, private = Table("game=grid game.steps=5 protocol.plan_steps=2"), Table("game=coin game.steps=3")
    public.play(), private.play()
    assert public.sent(0) == {"proposal": 24, "commitment": 24, "fallback": 24, "weights": 1}
    assert private.sent(0) == public.sent(0) | {"view": 24}


@pytest.mark.parametrize("exception", ["", "population.1.protocol.incentive_compatible=true"])
def test_returns_are_sent_only_if_someone_uses_them(exception):
    table = Table(f"game=pd protocol.decentralized=true protocol.incentive_compatible=false {exception}")
    table.play()
    assert ("return" in table.sent(0)) == bool(exception)


@pytest.mark.parametrize("kind", ["proposal", "fallback"])
def test_a_plan_that_does_not_exist_is_refused_with_its_sender(kind):
    table = Table("game=pd")
    peers = table.agents[1].peers
    send = peers.send
    peers.send = lambda name, values, *rest, **options: send(
        name, values + 2 if name == kind else values, *rest, **options
    )
    with pytest.raises(BadFrame, match=r"from role 1.*outside 0 to 1"):
        table.play()


def test_without_learning_there_are_only_proposals_and_commitments_and_nothing_changes():
    table = Table("game=pd learn=false")
    before = {name: array.copy() for name, array in table.agents[0].state().items()}
    table.play(2)
    assert table.sent(0) == {"proposal": 16, "commitment": 16}
    np.testing.assert_equal(table.agents[0].state(), before)


def test_an_agent_keeps_the_last_weights_that_reached_it():
    table = Table("game=pd seeds=40 network.loss=0.5")
    real, copy = (agent.learner.models[1] for agent in reversed(table.agents))
    versions = []
    for _ in range(2):
        versions.append(real.weights())
        table.play()
    is_old, is_new = ((copy.weights() == version).all(axis=1) for version in versions)
    assert is_old.any() and is_new.any() and not copy.real.all()
    assert ((is_old | is_new) == copy.real).all()


def test_every_agent_knows_what_it_played_also_when_messages_are_lost():
    table = Table("game=conflict game.steps=7 protocol.plan_steps=3 network.loss=0.2 episodes=64")
    game, played, rollouts = table.server.game, [], []
    step = game.step
    game.step = lambda actions: step(played.append(actions) or actions)
    for agent in table.agents:
        agent.learner.update = lambda rollout: rollouts.append(rollout) or {}
    assert 0 < table.play()["agreement_rate"] < 1
    remembered = np.array([rollout.actions for rollout in rollouts]).swapaxes(0, 1)
    assert any(np.array_equal(remembered[:, order], played) for order in ([0, 1], [1, 0]))


def test_a_lost_proposal_or_commitment_means_no_deal():
    eager = "game=pd episodes=4000 deviants.0=always-defect deviants.1=always-defect"
    rates = [Table(f"{eager} network.loss={loss}").play()["agreement_rate"][0] for loss in (0, 0.2, 1)]
    # A deal takes two proposals and two commitments.
    assert rates == [1, pytest.approx(0.8**4, abs=0.03), 0]


@pytest.mark.parametrize("agents", [2, 3])
def test_a_two_faced_agent_binds_no_one(agents):
    words = f"game=public-goods agents={agents} episodes=200"
    assert Table(words).play()["agreement_rate"] > 0
    table = Table(f"{words} deviants.0=two-faced")
    assert table.play()["agreement_rate"] == 0
    assert "weights" not in table.sent(0)


@pytest.mark.parametrize(
    "words",
    [
        "game=harvest game.steps=3 protocol.decentralized=true",
        "game=coin game.steps=5 history=2 protocol.plan_steps=3 episodes=1 profile=tuned",
        "game=public-goods agents=4 protocol.conditional=true protocol.incentive_compatible=false",
        "game=grid learner=random",
        "game=pd network.loss=1 profile=tuned",
    ],
)
def test_it_runs_on_any_game(words):
    figures = Table(words).play(2)
    assert all(np.isfinite(figures[name]).all() for name in ("efficiency", "agreement_rate"))
    assert figures["messages_proposal"] > 0


@pytest.mark.parametrize("variant", ["history=2", "profile=tuned protocol.decentralized=true"])
def test_agents_may_differ_in_their_spaces_and_leave_early(variant):
    table = Table(f"game={__name__}:Uneven protocol.plan_steps=2 {variant}")
    assert np.isfinite(table.play(2)["critic_loss"]).all()
    # In 16 episodes, agent 0 decides once. Agent 1 plays on, but has nobody left to talk to.
    assert [table.sent(agent)["proposal"] for agent in (0, 1)] == [16, 16]
    assert [table.sent(agent)["commitment"] for agent in (0, 1)] == [16, 16]


@pytest.mark.parametrize("variant", ["", "protocol.decentralized=true"])
def test_agents_learn_to_commit_their_way_out_of_the_prisoners_dilemma(variant):
    figures = Table(f"game=pd {QUICK} {variant}").play(120)
    assert figures["efficiency"] > -2.1
    assert min(figures[f"{name}_{agent}"] for name in ("proposal_c", "commitment_cc") for agent in "01") > 0.9
    assert (
        max(figures[name] for name in ("action_c_0", "action_c_1", "commitment_cd_0", "commitment_dc_1"))
        < 0.1
    )


def test_a_defector_cannot_exploit_a_learner():
    table = Table(f"game=pd {QUICK} deviants.1=always-defect")
    figures = table.play(120)
    assert figures["return_0"] > -2.05
    assert "action_c_1" not in figures
    # The stand-in has found out that the defector commits to anything.
    assert (
        table.agents[0]
        .learner.models[1]
        .commitment.stack.infer(Batch(np.float32([[[1, 0, 1, 0, 1]]])))
        .argmax()
        == 1
    )


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("game=coin protocol.plan_steps=5", r"4\^5 plans.*too many to learn. Use at most 4"),
        ("game=coin game.steps=100000 protocol.plan_steps=100000", "too many to learn"),
        ("game=pd protocol.plan_steps=2", "an episode has only 1 step"),
        ("game=coin protocol.conditional=true", "does not say which action defects"),
        ("game=coin deviants.0=always-defect", "does not say which action defects"),
        ("game=public-goods agents=4 network.topology=ring", "every agent must hear every other"),
        ("game=grid network.window=2", "exchanges at every step"),
        ("game=pd learner=ppo", "cannot propose or commit"),
        ("game=pd protocol=mate learner=dcl", "works only with protocol=dcl"),
        ("game=pd population.0.learner=random", "deviants.0=random"),
        ("game=pd population.0.learner.hidden=4", "must be the same for all"),
        ("game=grid population.0.protocol.plan_steps=2", "hold for all agents"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(words, reason):
    with pytest.raises(BadInput, match=reason):
        plan_for(words if "protocol=" in words else f"protocol=dcl {words}")
