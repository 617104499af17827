"""Continuous actions, from a frame to the game."""

import json

import numpy as np
import pytest
from gymnasium.spaces import Box
from pettingzoo.test import parallel_api_test

from env_server.adapters.continuous import ContinuousActions
from env_server.server import EnvServer
from orchestrator.experiments.checking.checks import PluginChecks
from quidpro import RunFailed, parallel_env
from quidpro.errors import BadFrame
from quidpro.plugins.checks import BadPlugin
from quidpro.v1 import play_pb2 as pb
from quidpro.wire import codec
from quidpro.wire.frames import ACTION, OBSERVATION, Frame, action_layout, check_arrays
from tests.support.in_process import Stage
from tests.support.runs import memory_meshes, plan_for, together

OWN = "tests.support.environments"
WORDS = "protocol=none seeds=2 episodes=4 transport=memory"


def serve(words, *vectors):
    """One epoch, in which each agent always sends its vector. Returns the server's figures and trace."""
    plan = plan_for(f"{words} {WORDS} trace.epochs=1")
    meshes = memory_meshes(plan)

    async def agent(mesh, vector):
        for step in range(plan.game.steps):
            await mesh.receive(["env"], OBSERVATION, 1, step)
            mesh.send(["env"], Frame(ACTION, 1, step, {"action": np.tile(np.float32(vector), (2, 4, 1))}))

    server = EnvServer(plan, plan.run.all_seeds, meshes["env"])
    figures, *_ = together(server.play(1), *map(agent, (meshes["0"], meshes["1"]), vectors, strict=True))
    return figures, list(map(json.loads, meshes["env"].meter.trace))


def test_an_environment_gets_actions_within_its_own_bounds():
    figures, _ = serve(f"game={OWN}:Levers", [-1, 0.5], [0, -1, 1])
    assert (
        figures["return_0"].tolist() == [75] * 2 and figures["return_1"].tolist() == [10 * (-2 + 1 + 3)] * 2
    )


def test_a_dimension_without_a_bound_spans_two():
    most = np.finfo(np.float32).max
    actions = ContinuousActions(Box(np.float32([-np.inf, -most, 3]), np.float32([np.inf, 7, most])))
    assert [actions[[end] * 3].tolist() for end in (-1, 1)] == [[-1, 5, 3], [1, 7, 5]]
    assert ContinuousActions(Box(0, 4, (2,), int))[[0.9, -0.3]].tolist() == [4, 1]


def test_a_game_gets_zeros_as_padding_and_for_absent_agents_and_a_trace_shows_the_vectors():
    figures, trace = serve(f"game={OWN}:Steer", [0.5], [1, -0.25, 0])
    assert figures["return_0"].tolist() == figures["return_1"].tolist() == [1.5] * 2
    sent = [line["value"] for line in trace if line["sender"] == "1"]
    assert sent == [{"action": [1, -0.25, 0]}] * 2


def test_a_continuous_game_passes_every_check_in_memory_and_over_grpc(fork_server):
    results = list(PluginChecks("game", f"{OWN}:Steer", {"epochs": 2}))
    assert [result.problem for result in results] == [None] * 5


def test_an_actions_payload_is_a_float_for_each_dimension():
    stage = Stage(f"game={OWN}:Levers protocol=none episodes=2")
    stage.play()
    traffic = stage.roles["env"].mesh.meter.traffic
    assert [traffic[agent, "env", ACTION].payload_bytes for agent in "01"] == [20 * 4 * 2, 20 * 4 * 3]


def test_continuous_actions_cannot_be_masked():
    with pytest.raises(BadPlugin, match=r"action_masks\(\) must return None"):
        serve(f"game={OWN}:Steer game.masked=true", [0], [0] * 3)


def test_floats_have_a_field_of_their_own_and_are_checked():
    layout = action_layout(plan_for(f"game={OWN}:Steer {WORDS}"), 2, 1)

    def carried(action):
        payload = codec.encode(Frame(ACTION, 1, 0, {"action": action}))
        check_arrays(arrays := codec.decode(payload, (ACTION, 1, 0), layout).arrays, layout)
        return pb.Frame.FromString(payload).action, arrays["action"]

    action = np.linspace(-1, 1, 24, dtype=np.float32).reshape(2, 4, 3)
    wire, arrived = carried(action)
    assert wire == pb.Action(continuous_action=action.tobytes()) and np.array_equal(arrived, action)
    for bad, cause in [
        (action + np.float32(0.01), "outside -1 to 1"),
        (action * np.nan, "not finite"),
        (action[..., :2], r"no float32\[2, 4, 3\]"),
        (np.zeros((2, 4), np.int32), "continuous_action is missing"),
    ]:
        with pytest.raises(BadFrame, match=cause):
            carried(bad)


def test_an_agent_that_lacks_the_feature_is_refused_by_name():
    plan = plan_for(f"game={OWN}:Steer {WORDS}").model_copy(update={"lacking": {"continuous": ("1",)}})
    with pytest.raises(RunFailed, match=r"continuous actions, which role 1 does not.*'continuous'"):
        EnvServer(plan, plan.run.all_seeds, memory_meshes(plan)["env"])


def test_a_continuous_game_is_a_pettingzoo_environment():
    env = parallel_env(f"{OWN}:Steer")
    parallel_api_test(env, 10)
    env.reset(seed=0)
    assert env.step({"agent_0": [0.5]})[1]["agent_0"] == 0.5
    with pytest.raises(ValueError, match="agent_1 needs an action in Box"):
        env.step({"agent_0": [0.5], "agent_1": [0, 0, 2]})
