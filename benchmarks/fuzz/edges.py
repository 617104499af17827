"""Edge lists, in a file or in the setting itself."""

from pathlib import Path

from benchmarks.fuzz.mutation import few, mutate_file, mutate_text
from orchestrator.config.edge_list import format_edges, parse_edges
from orchestrator.config.keys import build
from orchestrator.config.links import with_explicit_edges
from quidpro.settings.network import NetworkSettings

AGENTS = 6
FILES = (
    b"0 1\n1 2\n2 3\n",
    b"from,to,weight\r\n0,1,0.5\r\n1,2,2\r\n",
    b'"agent 1";"agent 2"\n0;1;0,5\n4;5;1,5\n',
    b"# networkx\n0 1 {'weight': 4}\n1 2 {}\n",
    b"(0, 1)\n[2, 3]\n4 -> 5\n3-4 # a comment\n",
    b"0.000000e+00\t1.000000e+00\n2.0\t3.0\n",
    b"0 1 1\n1 0 1\n1 1 0\n",
)
WORDS = (*"012345", "weight", "{'", "e-5", "#REF!")


class Target:
    def draw(self, rng) -> bytes | str:
        if rng.random() < 0.8:
            return mutate_file(rng, rng.choice(FILES), WORDS)
        text = rng.choice(("0-1 1-2", "0-1,4-5", "~/links.csv"))
        for _ in range(few(rng)):
            text = mutate_text(rng, text, WORDS)
        return text

    def check(self, case) -> None:
        Path("links.csv").write_bytes(case if isinstance(case, bytes) else FILES[0])
        topology = "links.csv" if isinstance(case, bytes) else case
        text = with_explicit_edges(build(NetworkSettings, {"topology": topology}), AGENTS).topology
        assert format_edges(edges := parse_edges(text)) == text
        assert all(0 <= one < other < AGENTS for one, other in edges)
