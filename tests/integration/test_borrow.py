import shutil

import numpy as np
import pytest

import quidpro
from agent_node.protocols import PROTOCOLS
from orchestrator.config import parse_assignments
from orchestrator.experiments.borrowing.start import prepare_start
from quidpro import BadInput, Seat, unnest
from tests.integration.test_eval import state_of
from tests.support.in_process import Stage
from tests.support.runs import metrics_bytes

SMALL = "game=conflict game.steps=4 episodes=4"


def run(words, out):
    return quidpro.run(parse_assignments(words.split()), out=out, quiet=True)


def start(words):
    return prepare_start(parse_assignments(words.split()))


@pytest.fixture(scope="module")
def trained(fork_server, tmp_path_factory):
    """Its agents have left the first phase of their contract."""
    words = "protocol=contract protocol.explore_epochs=2 learner.entropy=1 learner.decay_epochs=9 epochs=3"
    return run(f"{SMALL} {words} seeds=2 transport=memory", tmp_path_factory.mktemp("trained")).path


def copy_of(state):
    return {name: array.copy() for name, array in state.items()}


@pytest.mark.parametrize("protocol", [*PROTOCOLS, "mate learner.network=tests.support.networks:normalised"])
def test_a_frozen_agent_stays_as_it_is_while_its_peer_learns_as_ever(protocol):
    words = f"{SMALL} protocol={protocol}" + " protocol.explore_epochs=1" * (protocol == "contract")
    frozen, usual = Stage(f"{words} frozen=1"), Stage(words)
    before = copy_of(frozen.roles["1"].state())
    frozen.play(), usual.play()
    # Under LIO, an agent also keeps what its peer said of its own update.
    own, usual_own = (
        {name: array for name, array in stage.roles["0"].state().items() if "/pending/" not in name}
        for stage in (frozen, usual)
    )
    np.testing.assert_equal(own, usual_own)
    frozen.play(2)
    np.testing.assert_equal(frozen.roles["1"].state(), before)
    with pytest.raises(AssertionError):
        np.testing.assert_equal(usual.roles["1"].state(), before)


def test_a_borrowed_mediator_is_frozen_with_the_agents():
    stage = Stage(f"{SMALL} protocol=mediator frozen=1 prior_epochs.mediator=5")
    before = copy_of(stage.roles["mediator"].state())
    stage.play(2)
    np.testing.assert_equal(stage.roles["mediator"].state(), before)


def test_a_mediator_is_borrowed_even_for_new_agents_and_a_deviant_is_not_made_honest_in_silence(
    train, capsys
):
    source = train(f"{SMALL} protocol=mediator epochs=1 transport=memory").path
    assert {name.split("/")[0] for name in start(f"borrow={source} borrow.0=null borrow.1=null").state} == {
        "mediator"
    }
    source = train(f"{SMALL} protocol=mate deviants.1=silent epochs=1 transport=memory").path
    start(f"{SMALL} protocol=mate borrow.1={source}")
    assert "deviants.1=silent, and is honest here" in capsys.readouterr().err


def test_a_run_from_trained_agents_resumes_on_another_transport_without_its_source(trained, tmp_path):
    source = shutil.copytree(trained, tmp_path / "source")
    words = f"borrow={source} borrow.1=@+1 frozen=1"
    whole, part = run(f"{words} epochs=3", tmp_path / "whole"), run(f"{words} epochs=1", tmp_path / "part")
    shutil.rmtree(source)
    assert metrics_bytes(quidpro.resume(part, epochs=3, transport="grpc", quiet=True)) == metrics_bytes(whole)

    before, after = state_of(trained), state_of(part.path)
    np.testing.assert_equal(unnest(after, "1"), {k: v[::-1] for k, v in unnest(before, "1").items()})
    # The second phase goes on, in which only the bargaining is learnt.
    np.testing.assert_equal(unnest(after, "0/learner"), unnest(before, "0/learner"))
    assert (after["0/protocol/actor/steps"] == 4 * before["0/protocol/actor/steps"]).all()
    assert part.origins["borrow.1"] == (str(source), "@1,0")
    for settings in ("config.yaml", "typed.yaml"):
        with pytest.raises(BadInput, match="say whose with borrow=DIR"):
            quidpro.run(part.path / settings)


def test_each_agent_has_its_own_place_in_the_schedules(trained):
    def stages(words):
        plan = start(f"borrow={trained} {words}").plan
        return [Seat(plan, range(1), role).stage(10) for role in plan.agents]

    assert stages("frozen=1") == [13, 3]
    assert stages("borrow.0=null") == [10, 13]


def test_an_agent_keeps_the_settings_that_are_not_given_and_always_its_network(trained):
    words = "protocol=contract protocol.explore_epochs=2 learner.lr=0.5 learner.hidden=3"
    begun = start(f"{SMALL} {words} borrow.1={trained}@1")
    new, old = (begun.plan.run.member(agent).learner.options for agent in range(2))
    assert [(one["lr"], one["hidden"], one["entropy"] == 1) for one in (new, old)] == [
        (0.5, 3, False),
        (0.5, 8, True),
    ]
    assert {name[0] for name in begun.state} == {"1"}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("game=pd protocol=contract borrow.0=DIR", "trained with game conflict, and cannot play with pd"),
        ("borrow=DIR game=pd", "trained with game conflict"),
        ("borrow=DIR history=2", "trained with history 1"),
        ("borrow=DIR protocol=none", "contract changes what an agent sees"),
        ("borrow=DIR learner.hidden=9", "learner.hidden: .* trained with 8"),
        ("borrow=DIR population.1.learner.activation=elu", "activation: .* trained with relu"),
        ("borrow=DIR protocol.levels=4", "trained with protocol.levels=11"),
        ("borrow=DIR frozen=2", "frozen: the run has no number 2"),
        ("borrow=DIR borrow.2=null", "borrow.2: the agents are numbered 0 to 1"),
        (f"{SMALL} protocol=contract borrow.0=DIR", "agent 0 of .*explore_epochs=2, but .* others have"),
        ("borrow=DIR@7", "has no seed 7"),
        ("borrow.0=@1", "give a run folder"),
    ],
)
def test_agents_that_do_not_fit_are_refused_by_name(trained, tmp_path, words, cause):
    with pytest.raises(BadInput, match=cause):
        run(words.replace("DIR", str(trained)), tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_an_agent_may_bring_more_state_than_new_settings_need_but_not_less(fork_server, tmp_path):
    lender = run(f"{SMALL} protocol=pact learner=random epochs=1 transport=memory", tmp_path).path
    assert start(f"borrow={lender} protocol.rules=pool").plan.transfers.rules == ("pool",)
    with pytest.raises(BadInput, match="another size"):
        start(f"borrow={lender} protocol.rules=pool,pool-0.5")
