"""Pacts and pooled rewards: what the server enforces, and what the agents learn."""

import numpy as np
import pytest

import quidpro
from agent_node.pact.bargainer import Bargainer
from env_server.games.stateless import PublicGoods
from env_server.server import EnvServer
from orchestrator.analysis.reports.traffic import _per_episode
from quidpro import BadInput, Outcome, RunFailed, Seat, TransferProtocol
from tests.support.in_process import RECORDER, Stage
from tests.support.runs import memory_meshes, plan_for

SMALL = "game.steps=6 episodes=4 learner.hidden=8"
PD = "game=pd protocol=pact profile=tuned episodes=16 learner.hidden=8"


class Unequal(PublicGoods):
    """Pays agent 0 one at every step, and nobody else anything. Its figure is how many episodes it has."""

    def step(self, actions):
        return Outcome(np.ones(actions.shape) * (np.arange(len(actions)) == 0)[:, None, None])

    def figures(self):
        return {"episodes": np.full(self._shape[1], self._shape[2])}


UNEQUAL = f"game={__name__}:Unequal agents=3"


def tithe(rewards, playing):
    """Everyone gives a tenth to agent 1."""
    transfers = -0.1 * rewards
    transfers[1] -= transfers.sum(axis=0)
    return transfers


class Tithe(TransferProtocol):
    @classmethod
    def rules(cls, settings):
        return (f"{__name__}:tithe",)


def rollouts(stage):
    """The next epoch's figures from the server, and each agent's rollout."""
    kept = []
    for agent in stage.plan.agents:
        stage.roles[agent].protocol.begin = kept.append
    return stage.play()["env"], kept


@pytest.mark.parametrize("protocol", ["pact", "team"])
@pytest.mark.parametrize(
    "words",
    [
        f"agents=3 game.size=2 {SMALL} learner=ppo network.window=episode drift.schedule=linear-increase",
        f"game=harvest {SMALL} history=2",
        "game=tests.support.zoo:Crowd episodes=4",
        "game=tests.support.environments:Bait episodes=4",
        "game=tests.support.environments:Steer episodes=4",
    ],
)
def test_transfers_sum_to_zero_in_every_step_and_make_up_the_payoff(protocol, words):
    stage = Stage(f"{words} protocol={protocol} seeds=2")
    stage.play()
    figures, kept = rollouts(stage)
    transfers = np.array([rollout.transfers for rollout in kept])
    assert abs(transfers.sum(axis=0)).max() < 1e-5
    for agent, rollout in enumerate(kept):
        assert not rollout.transfers[~rollout.active | (rollout.rule == 0)].any()
        assert np.array_equal(rollout.shaped, rollout.rewards + rollout.transfers)
        paid = rollout.shaped[..., : stage.plan.counted_episodes].sum(axis=0).mean(axis=1)
        assert paid == pytest.approx(figures[f"payoff_{agent}"] * figures.get("drift_factor", 1), abs=1e-4)


@pytest.mark.parametrize(
    ("protocol", "payoffs"), [("team", [1 / 3] * 3), (f"{__name__}:Tithe", [0.9, 0.1, 0])]
)
def test_an_imposed_rule_always_holds_and_needs_no_message(protocol, payoffs):
    figures = Stage(f"{UNEQUAL} protocol={protocol} learner={RECORDER} network.loss=1").play()
    assert [figures["env"][f"payoff_{agent}"][0] for agent in range(3)] == pytest.approx(payoffs)
    assert figures["env"]["return_0"] == 1 and figures["0"]["messages"] == 0


@pytest.mark.parametrize(("words", "counted"), [("", 7), ("protocol.practice=0", 10), ("learn=false", 10)])
def test_the_figures_leave_out_practice(words, counted):
    stage = Stage(f"{UNEQUAL} protocol=pact protocol.rules=pool learner=random network.loss=1 {words}")
    # In this epoch, the rule is practised.
    figures = stage.play(2)
    env, agent = figures["env"], figures["0"]
    assert (env["episodes"], env["agreement_rate"], env["payoff_0"]) == (counted, 0, 1)
    assert (agent["shaped_return_0"], agent["payload_bytes"]) == (1, 2 * 2 * counted)


@pytest.mark.parametrize("agents", [2, 5])
def test_a_two_faced_proposal_means_no_deal_even_if_it_changes_no_majority(agents):
    words = f"game=public-goods agents={agents} protocol=pact protocol.rules=pool learner=random"
    assert Stage(words).play()["env"]["agreement_rate"] > 0.8
    assert Stage(f"{words} deviants.1=two-faced").play()["env"]["agreement_rate"] == 0


def test_any_lost_message_means_no_deal_for_all():
    stage = Stage("game=pd protocol=pact learner=random learn=false episodes=4000 network.loss=0.2")
    figures, (first, second) = rollouts(stage)
    assert np.array_equal(first.rule, second.rule)
    # Four messages must arrive, and each agent starts willing.
    assert figures["agreement_rate"] == pytest.approx(0.8**4 * 0.982**2, abs=0.025)


def test_an_agent_that_would_lose_by_a_rule_learns_to_refuse_it():
    stage = Stage(f"{UNEQUAL} protocol=pact protocol.rules=pool protocol.lr=0.5 learner=random")
    assert stage.play()["env"]["agreement_rate"] > 0.5
    figures = stage.play(30)
    assert figures["0"]["commitment_0"] < 0.01 and figures["1"]["commitment_1"] > 0.99
    assert (figures["env"]["agreement_rate"], figures["env"]["payoff_0"]) == (0, 1)


def test_agents_turn_from_a_rule_that_is_refused_to_one_that_passes():
    bargainer = Bargainer(Seat(plan_for("episodes=10"), range(1), "0"), ["better", "good"], lr=0.1)
    for epoch in range(100):
        offers = bargainer.propose(epoch)
        played = np.array([[0, 1, 2, *np.where(offers[0, 3:] == 2, 2, 0)]])
        bargainer.update(played, np.array([0.0, 3, 2])[played], offers, refused=offers == 1)
    assert bargainer.proposal_chances()[0, 2] > 0.9


def test_the_dilemma_is_solved_by_pooling_with_defection_as_the_threat():
    stage = Stage(f"{PD} protocol.lr=0.3")
    figures = stage.play(60)["env"]
    assert figures["efficiency"] > -2.2 and figures["agreement_rate_pool"] > 0.9
    figures, kept = rollouts(stage)
    assert all(rollout.actions[0, rollout.rule == 0].mean() > 0.7 for rollout in kept)


def test_a_run_is_the_same_over_sockets_and_after_a_resume(train):
    words = f"protocol=pact {SMALL} seeds=2 network.loss=0.1"
    whole = train(f"{words} transport=memory epochs=4")
    resumed = quidpro.resume(train(f"{words} transport=grpc epochs=2").path, epochs=4, quiet=True)
    assert (whole.path / "metrics.csv").read_bytes() == (resumed.path / "metrics.csv").read_bytes()
    # A report's cost of an episode leaves out practice: each of two agents sends a byte of each kind.
    assert _per_episode([resumed], "payload_bytes").to_dict() == {"proposal": 2, "commitment": 2}


def test_an_agent_that_lacks_the_feature_is_refused_by_name():
    plan = plan_for("protocol=team").model_copy(update={"lacking": {"transfers": ("1",)}})
    with pytest.raises(RunFailed, match=r"protocol=team .* role 1 does not understand.*'transfers'"):
        EnvServer(plan, range(1), memory_meshes(plan)["env"])


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("protocol.rules=pol", "Did you mean 'pool'"),
        ("protocol.rules=pool,pool", "different rules"),
        ("protocol.rules=missing:rule", "cannot import missing:rule"),
        (f"protocol.rules={__name__}:rollouts", "not a function of .rewards, playing"),
        ("episodes=1", "needs 2 or more"),
        ("population.0.protocol.rules=pool", "hold for all agents"),
        ("agents=4 network.topology=ring", "must be full"),
    ],
)
def test_bad_terms_are_refused_before_the_run(words, reason):
    with pytest.raises(BadInput, match=reason):
        plan_for(f"protocol=pact {words}")
