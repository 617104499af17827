import json
from collections import Counter

import numpy as np
import pytest
from PIL import Image, ImageColor, ImageSequence

from orchestrator.analysis.traces.animation import write_gif
from orchestrator.analysis.traces.canvas import GAIN, LOSS, TINTS
from orchestrator.analysis.traces.episode import read_episode
from orchestrator.analysis.traces.sequence import sequence_diagram
from orchestrator.cli.app import main
from quidpro.errors import BadInput
from tests.integration.test_network_faults import EVERYTHING
from tests.support.runs import metrics_bytes, plan_for
from tests.unit.test_tokens import WORKED

SCRIPTED = f"{WORKED} protocol=mate transport=memory epochs=1 trace.epochs=1"

DIAGRAM = """\
0           1           2       == step 1 ==
0           0           0       action
0           1           -2      reward
|<----------o           |       request +1
|           o..........x|       request +1 (cut)
o---------->|           |       response -1"""


def traces(run):
    return {path.name: path.read_bytes() for path in run.path.glob("trace/*")}


def lines_of(run):
    return [json.loads(line) for text in traces(run).values() for line in text.splitlines()]


def test_a_trace_holds_every_message_that_was_counted_and_changes_no_result(train):
    words = f"agents=3 seeds=2 episodes=2 game.steps=6 transport=memory {EVERYTHING}"
    run = train(f"{words} trace.epochs=all trace.seeds=all trace.episodes=all")
    messages = [line for line in lines_of(run) if line["kind"] != "board"]
    noted = Counter((m["sender"], m["receiver"], m["kind"], m["fate"] == "delivered") for m in messages)
    for row in run.traffic.itertuples():
        link = (row.sender, row.receiver, row.kind)
        assert (noted[*link, True], noted[*link, False]) == (row.delivered, row.dropped)
    assert {message["fate"] for message in messages} == {"delivered", "lost", "late", "cut"}
    assert all(message["delay_ms"] >= 0.35 for message in messages if message["fate"] == "late")
    assert metrics_bytes(run) == metrics_bytes(train(words))


def test_a_trace_is_of_the_chosen_episodes_and_the_same_on_every_transport_and_window(train):
    words = (
        "game=harvest agents=12 learner=random protocol=inequity-aversion network.topology=ring game.steps=4 "
        "seeds=3 network.loss=0.2 trace.epochs=2 trace.seeds=0,2 trace.episodes=1,4"
    )
    run = train(words, transport="memory")
    chosen = {(line["epoch"], line["seed"], line["episode"]) for line in lines_of(run)}
    assert chosen == {(2, seed, episode) for seed in (0, 2) for episode in (1, 4)}
    assert traces(run) == traces(train(f"{words} network.window=3"))


def test_a_third_partys_rounds_stand_between_those_of_its_agents(train):
    run = train("game=pd protocol=mediator episodes=16 transport=memory trace.epochs=1 trace.episodes=all")
    talk = [line for line in lines_of(run) if line["phase"] == "negotiate"]
    assert {(line["kind"], line["round"]) for line in talk} == {("delegation", 1), ("instruction", 2)}
    diagram = sequence_diagram(read_episode(run, episode=talk[0]["episode"]), "0", with_env=False)
    assert diagram.index("mediator  == step 0") < diagram.index("delegation") < diagram.index("instruction")


def test_the_diagram_shows_each_message_with_its_fate(train, capsys):
    run = train(f"{SCRIPTED} network.outage.agents=2")
    assert main(["trace", str(run.path), "--steps", "1"]) == 0
    assert capsys.readouterr().out.strip().endswith(DIAGRAM)
    for words, reason in [
        ("--steps 7", "steps 0 to 2"),
        ("--epoch 2", "only epoch 1"),
        ("--gif a.png", ".gif"),
    ]:
        assert main(["trace", str(run.path), *words.split()]) == 2
        assert reason in capsys.readouterr().err


def test_a_gif_shows_requests_and_then_refusals_on_their_way(train, tmp_path):
    write_gif(read_episode(train(SCRIPTED)), tmp_path / "step.gif", "1")
    with Image.open(tmp_path / "step.gif") as gif:
        frames = [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(gif)]

    def with_pills(colour):
        pixels = [(frame == ImageColor.getrgb(TINTS[colour])).all(axis=-1).sum() for frame in frames]
        return [index for index, count in enumerate(pixels) if count > 200]

    assert (with_pills(GAIN), with_pills(LOSS)) == ([1, 2, 3], [4, 5, 6])


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("trace.epochs=9 epochs=8", "epochs are 1 to 8"),
        ("trace.epochs=1 trace.episodes=10", "has no number 10"),
        ("trace.epochs=1 seed=5 trace.seeds=0", "has no number 0"),
        ("trace.epochs=1 trace.episodes=all agents=32", "over the limit"),
    ],
)
def test_a_trace_of_nothing_or_of_too_much_is_refused(words, reason):
    with pytest.raises(BadInput, match=reason):
        plan_for(words)
