"""MATE and SI-MATE, through the real agent and server."""

import urllib.request
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from agent_node.agent import Agent
from env_server.server import EnvServer
from orchestrator.runtime.runner import Runner
from orchestrator.runtime.watchers import Watcher
from orchestrator.storage.results import Run
from quidpro.wire.frames import ENV_KINDS
from tests.support import scalar_tokens
from tests.support.in_process import Stage
from tests.support.runs import memory_meshes, plan_for, together
from tests.support.scripted import script

# With γ = 1/2 the improvements are, by agent: step 0 (2, −1, 0), step 1 (−2, 1, −3), step 2 (0, 1, −2).
WORKED = script(
    rewards=[[1, 0, 0], [0, 1, 1], [0, -2, 0]], values=[[0, 2, 0, 0], [1, 0, 0, 0], [1, 2, 2, 0]], gamma=0.5
)


def play(words, epochs=1):
    """Each agent's shaped rewards in its first episode, and the messages of each kind."""
    plan = plan_for(f"episodes=1 {words}")
    meshes = memory_meshes(plan)
    agents = [Agent(plan, plan.run.all_seeds, meshes[name]) for name in plan.agents]
    roles = [EnvServer(plan, plan.run.all_seeds, meshes["env"]), *agents]
    for epoch in range(1, epochs + 1):
        together(*(role.play(epoch) for role in roles))
    sent, received = Counter(), Counter()
    for mesh in meshes.values():
        for (_, _, kind), counts in mesh.meter.traffic.items():
            if kind not in ENV_KINDS:
                sent[kind] += counts.messages
                received[kind] += counts.delivered + counts.dropped
    assert sent == received
    return [agent.learner.rollout.shaped[:, 0, 0].tolist() for agent in agents], +sent


def test_mate_as_worked_by_hand():
    shaped, sent = play(f"{WORKED} protocol=mate")
    # Step 0: agents 0 and 2 ask, and with a token even agent 1 is content.
    # Step 1: agent 1 asks, and both refuse. Step 2: agents 0 and 1 ask, and agent 2 refuses.
    assert shaped == [[3, 1, 0], [1, 0, 1], [2, -1, 1]]
    assert sent == {"request": 10, "response": 10}


def test_si_mate_as_worked_by_hand():
    shaped, sent = play(f"{WORKED} protocol=si-mate")
    # U′ is 1, −4, −1, so ΔU′ is 1, −5, 3. Step 0: agent 0 asks with 1, and both accept.
    # Step 1: agent 1 gains while U′ falls, and punishes itself by 10.
    # Step 2: it asks with 3, and both accept.
    assert shaped == [[2, 0, 3], [1, -9, 4], [1, -2, 3]]
    assert sent == {"improvement": 18, "request": 4, "response": 4}


def test_denoising_as_worked_by_hand():
    words = f"{WORKED} protocol=si-mate protocol.denoise=true"
    assert play(words) == play(f"{WORKED} protocol=si-mate")
    # After one epoch the shares are 1/12, 1/4 and 4/7, so ΔU′ is −1/12, −65/42 and 31/42.
    # Steps 0 and 1: agents 0 and 1 punish themselves, by 2 × their share. Step 2: agent 2 refuses agent 1.
    token = 31 / 42
    due = [[1 - 1 / 72, 0, token], [0, 1 - 65 / 84, 1 - token], [0, -2, token]]
    assert np.array(play(words, epochs=2)[0]) == pytest.approx(np.array(due), abs=1e-6)


def test_a_checkpoint_holds_the_share_of_the_next_epoch():
    trained, restored = (Stage(f"{WORKED} protocol=si-mate protocol.denoise=true") for _ in range(2))
    trained.play()
    for name, share in zip("012", (1 / 12, 1 / 4, 4 / 7), strict=True):
        state = trained.roles[name].protocol.state()
        assert state["share"] == pytest.approx(share)
        restored.roles[name].protocol.restore(state)
    assert trained.play()["1"]["shaped_return_1"] == restored.play()["1"]["shaped_return_1"]


def test_the_printed_line_18_discards_positive_responses():
    shaped, _ = play(f"{WORKED} protocol=si-mate protocol.line_18=printed")
    assert shaped == [[1, 0, 3], [1, -9, 1], [1, -2, 3]]


def test_the_next_value_counts_at_a_time_limit_and_not_after_a_termination():
    words = f"{script([[0], [-9]], [[1, 4], [0, 0]], gamma=0.5)} protocol=mate"
    assert play(words)[1] == {"request": 1, "response": 1}
    assert play(f"{words} game.terminal=0")[1] == {}


@pytest.mark.parametrize("window", [1, 2, "episode"])
def test_nothing_is_sent_or_earned_after_an_episodes_end(window):
    shaped, sent = play(f"{WORKED} protocol=si-mate game.terminal=0 network.window={window}")
    assert [rewards[1:] for rewards in shaped] == [[0, 0]] * 3
    assert sent["improvement"] == 6


@st.composite
def episodes(draw):
    """Multiples of 1/4, on which float32 is exact, so that results must be equal and not just close."""
    agents, steps = draw(st.integers(2, 5)), draw(st.integers(1, 16))
    quarters = st.integers(-8, 8).map(lambda n: n / 4)
    return [
        [draw(st.lists(quarters, min_size=n, max_size=n)) for _ in range(agents)] for n in (steps, steps + 1)
    ]


windows = st.sampled_from([1, 7, "episode"])


@given(episodes(), st.sampled_from([0, 0.5, 1, 1.5]), st.sampled_from(["td", "reward"]), windows)
def test_mate_is_its_scalar_transcription(episode, token, improvement, window):
    options = f"protocol.token={token} protocol.improvement={improvement} network.window={window}"
    expected = scalar_tokens.mate(*episode, 0.75, token, reward_based=improvement == "reward")
    assert play(f"{script(*episode, 0.75)} protocol=mate {options}") == expected


@given(episodes(), st.sampled_from([0, 0.5, 2]), st.sampled_from(["mate", "printed"]), windows)
def test_si_mate_is_its_scalar_transcription(episode, alpha, line_18, window):
    options = f"protocol.alpha={alpha} protocol.line_18={line_18} network.window={window}"
    expected = scalar_tokens.si_mate(*episode, 0.75, alpha, printed=line_18 == "printed")
    assert play(f"{script(*episode, 0.75)} protocol=si-mate {options}") == expected


@pytest.mark.parametrize("protocol", ["mate", "mate protocol.improvement=reward", "si-mate"])
@pytest.mark.parametrize("loss", [0, 0.3])
def test_the_window_changes_no_bit_of_a_shaped_reward_and_no_count(protocol, loss):
    rng = np.random.default_rng(1)
    words = script(rng.normal(size=(4, 30)).tolist(), rng.normal(size=(4, 31)).tolist(), 0.95)
    first, *others = (
        play(f"{words} protocol={protocol} network.window={window} network.loss={loss}")
        for window in (1, 7, "episode")
    )
    assert others == [first, first]
    assert first[1]["response"] > 0


class Scraper(Watcher):
    def opened(self, folder, metrics_url):
        self.url = metrics_url

    def epoch(self, epoch, totals):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self.url) as page:
            self.page = page.read().decode()

    def by_kind(self, name):
        totals = Counter()
        for family in text_string_to_metric_families(self.page):
            for sample in family.samples:
                if sample.name == name and sample.labels["kind"] not in ENV_KINDS:
                    totals[sample.labels["kind"]] += sample.value
        return totals


@pytest.mark.usefixtures("fork_server")
async def test_every_count_of_the_worked_episode_agrees(tmp_path):
    scraper = Scraper()
    run = Run(await Runner(plan_for(f"{WORKED} epochs=2 episodes=3 seeds=2"), tmp_path, [scraper]).run())
    by_hand = {"improvement": 18 * 12, "request": 4 * 12, "response": 4 * 12}
    peers = run.traffic[~run.traffic["kind"].isin(ENV_KINDS)]
    for column in ("messages", "delivered"):
        assert peers.groupby("kind")[column].sum().to_dict() == by_hand
    assert {kind: run.metrics[f"messages_{kind}"].sum() for kind in by_hand} == by_hand
    assert run.metrics["messages"].tolist() == [26 * 3] * 4
    assert scraper.by_kind("quidpro_messages_total") == by_hand
    assert scraper.by_kind("quidpro_delivered_messages_total") == by_hand
    assert scraper.by_kind("quidpro_frame_bytes_total") == peers.groupby("kind")["bytes"].sum().to_dict()
    # Agent 0 asked once, and agent 2 never; a frame goes at every step all the same.
    requests = peers[peers["kind"] == "request"].set_index(["sender", "receiver"])
    assert requests.loc[("0", "1"), ["messages", "frames"]].tolist() == [12, 6]
    assert requests.loc[("2", "1"), ["messages", "frames"]].tolist() == [0, 6]
