import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import orchestrator
from orchestrator.config import resolve
from orchestrator.config.sources import MAX_FILE_BYTES
from quidpro.errors import BadInput
from tests.support.runs import metrics_bytes, plan_for


def saved(rows, **options):
    np.savetxt(file := io.BytesIO(), rows, **options)
    return file.getvalue()


def peers_of(plan):
    return [[int(peer) for peer in plan.peers(agent)] for agent in plan.agents]


@pytest.fixture
def from_file(tmp_path):
    def from_file(content):
        (path := tmp_path / "links.csv").write_bytes(content)
        return resolve({"agents": 4, "network.topology": path})

    return from_file


@pytest.mark.parametrize(
    ("words", "peers"),
    [
        ("agents=3", [[1, 2], [0, 2], [0, 1]]),
        ("agents=2 network.topology=ring", [[1], [0]]),
        ("agents=4 network.topology=Ring", [[1, 3], [0, 2], [1, 3], [0, 2]]),
        ("agents=4 network.topology=star", [[1, 2, 3], [0], [0], [0]]),
        ("agents=4 network.topology=regular network.degree=1", [[2], [3], [0], [1]]),
        ("agents=4 network.topology=2-0,0-1", [[1, 2], [0], [0], []]),
        ("agents=3 network.topology=[[0,2],[2,1]]", [[2], [2], [0, 1]]),
    ],
)
def test_a_topology_links_whom_it_says(words, peers):
    assert peers_of(plan_for(words)) == peers


@given(st.integers(2, 20), st.integers(1, 24))
def test_a_regular_topology_gives_every_agent_its_degree_or_is_refused(agents, degree):
    words, due = f"agents={agents} network.topology=regular network.degree={degree}", min(degree, agents - 1)
    if agents * due % 2:
        with pytest.raises(BadInput, match="must be even"):
            plan_for(words)
    else:
        assert {len(peers) for peers in peers_of(plan_for(words))} == {due}


@pytest.mark.parametrize(
    "content",
    [
        b"0 1\n1 2\n",
        b"\xef\xbb\xbf0,1\r\n1,2",
        b'"source";"target"\r\n"0";"1"\r\n;\r\n"2";"1"\r\n',
        b"Network 1,\rAgent 1,Agent 2\r0,1\r1,2\r",
        b"de\t\xe0\n0.0\t1.0\n1.0\t2.0\n",
        b"# both ways\n0 1 {}\n1 0 {}\n1 2 {}  # and 3 is alone\n",
        b"from,to,note\n0,1,fibre\n1,2,\n",
        saved([[0, 1], [1, 2]]),
        saved([[0, 1], [1, 2]], delimiter=",", header="from,to"),
        b"0 -- 1\n1-2\n",
    ],
)
def test_an_edge_list_reads_alike_however_it_was_saved(from_file, content, capsys):
    assert from_file(content).run.network.topology == "0-1 1-2"
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    "content",
    [
        b"0 1 {'weight': 3}\n1 2 {'weight': 2}\n2 3 {'weight': 1}\n",
        b"0 1 {'weight': 0.5, 'color': '#00f'}\n1 2 {}\n2 3 {'weight': np.float64(1e-05)}\n",
        b"0 1 0.5\n1 2 1e-05\n2 3 -2\n",
        b"0 1 2.0\n1 2 3.0\n2 3\n",
        b"0 1 1\n1 2 1\n2 3 1\n",
        b"0 1 red 4\n1 2 blue 2\n2 3 red 1\n",
        b"Source,Target,Weight\n0,1,2\n1,2,3\n2,3,1\n",
        b"von;nach;Gewicht\n0;1;0,5\n1;2;1,5\n2;3;1\n",
        saved([[0, 1, 0.25], [1, 2, 3], [2, 3, 1]]),
    ],
)
def test_weights_are_left_aside_and_that_is_said_once(from_file, content, capsys):
    assert [from_file(content).run.network.topology for _ in range(2)] == ["0-1 1-2 2-3"] * 2
    assert capsys.readouterr().err.count("weights and other data of links are not used") == 1


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"from,to\r\n0,1\r\n\r\n2,2\r\n", "line 4: agent 2 is linked to itself"),
        (b"0 1\n1 4\n", "line 2: there is no agent 4"),
        (b"0,-1\n", "line 1: there is no agent -1"),
        (b"0,1\nann,bob\n", "line 2: 'ann,bob' is not a pair"),
        (b"from,to\n#N/A,1\n1,2\n", "line 2: '#N/A,1' is not a pair"),
        (b"0,1,0\n1,0,1\n0,1,0\n", "line 1: .* may be an adjacency matrix"),
        (saved(1 - np.eye(4)), "line 1: .* may be a row of an adjacency matrix or list"),
        (b"0 1 3\n1 0 2\n2 1 3\n3 0 2\n", "line 1: the third number may be a weight, or an agent"),
        (b"weight,from,to\n1,0,3\n1,2,3\n", "line 1: put the two agents' columns before"),
        (b"0 1 2\n1 3\n", "line 1: the third number may be"),
        (b",source,target\n0,1,2\n1,2,3\n2,3,1\n", "line 2: the third number may be"),
        (b"0 1\n1 2\n2\n", "line 3: '2' is not a pair"),
        (b"0 1.5\n", "line 1: '0 1.5' is not a pair"),
        (b"from,to\n", "holds no link"),
        ("0\t1\n".encode("utf-16"), "save it as CSV"),
        pytest.param(b"0 1\n" * (MAX_FILE_BYTES // 4 + 1), "is larger than", id="huge"),
    ],
)
def test_a_bad_edge_list_is_refused_by_line(from_file, content, reason):
    with pytest.raises(BadInput, match=rf"links\.csv.*{reason}"):
        from_file(content)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("network.topology=rnig", "Did you mean 'ring'"),
        ("network.topology=0-1,1-9", "there is no agent 9"),
        ("game=public-goods protocol=dcl network.topology=ring", "must hear every other"),
    ],
)
def test_a_topology_that_cannot_be_had_is_refused(words, reason):
    with pytest.raises(BadInput, match=reason):
        plan_for(f"agents=4 {words}")


def test_a_run_repeats_and_resumes_without_its_edge_list_and_with_an_agent_alone(train, tmp_path):
    (path := tmp_path / "links.txt").write_text("0 1\n1 2\n")
    run = train(f"agents=4 game.steps=8 network.loss=0.2 network.topology={path} epochs=2")
    path.unlink()
    again = orchestrator.run(run.path / "config.yaml", epochs=3, out=tmp_path / "again", quiet=True)
    assert metrics_bytes(orchestrator.resume(run, epochs=3, quiet=True)) == metrics_bytes(again)
    told = run.traffic.query("kind == 'improvement'")
    assert list(told["sender"] + told["receiver"]) == ["01", "10", "12", "21"]
    assert set(told["messages"]) == {3 * 8 * 10}
