"""Games, protocols and learners declare their sizes, plots and figures, and the core names none of them."""

import ast
import re
import sys
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest

import quidpro
from agent_node.learners import LEARNERS
from agent_node.protocols import PROTOCOLS, find_protocol
from env_server.games import GAMES, find_game
from env_server.games.stateless import OneShotDilemma
from orchestrator.analysis.reports.series import main_figures
from orchestrator.analysis.traces.episode import read_episode
from orchestrator.config.resolve import CATALOGUE
from orchestrator.experiments.borrowing.agents import check_policy_fits
from quidpro import BadInput, Game, Learner, Protocol
from tests.support.in_process import Recorder
from tests.support.runs import plan_for

ROOT = Path(quidpro.__file__).parents[1]
OWN = f"game={__name__}:Market protocol={__name__}:Gossip learner={__name__}:Hoarder"
# A setting that is read from a part's options, as in `game.options["view"]`.
LOOKED_UP = re.compile(r'(game|protocol)\.options(?:\[|\.get\()"(\w+)"')
# Where a built-in name is a default, a baseline for comparison, or a word with another meaning.
ALLOWED = {
    "orchestrator/experiments/checking/conformance.py": {"coin", "mate"},
    "orchestrator/config/resolve.py": {"coin"},
    "orchestrator/experiments/checking/checks.py": {"coin", "mate"},
    "orchestrator/experiments/overhead.py": {"mate", "si-mate"},
    "orchestrator/analysis/overhead/table.py": {"mate"},
    "orchestrator/analysis/overhead/report.py": {"mate"},
    "orchestrator/analysis/benchmark/records.py": {"team"},
    "orchestrator/analysis/benchmark/tables.py": {"equality"},
    "orchestrator/experiments/benchmarking/measures.py": {"equality"},
    "orchestrator/analysis/traces/canvas.py": {"coin"},
}


class Market(OneShotDilemma):
    class Settings(OneShotDilemma.Settings):
        currency: str = "euro"
        tax: int = 0

    headlines, curves, observation_keys = ("volume",), ("price",), ("game.currency",)

    def figures(self):
        return dict.fromkeys(("price", "volume", "waste"), np.ones(1))


class Gossip(Protocol):
    class Settings(Protocol.Settings):
        words: int = 1

    headlines, background_kinds, size_keys = ("trust",), ("rumour",), ("protocol.words",)
    policy_panels: ClassVar = {"tells": "Passes a rumour on"}

    @classmethod
    def round_bytes(cls, settings, plan, spaces):
        return settings.words

    def figures(self, rollout):
        return {"trust": np.ones(1), f"tells_{self.seat.agent}": np.ones(1)}


class Typo(Protocol):
    headlines = "trust"


class Hoarder(Recorder):
    class Settings(Learner.Settings):
        buffer: int = 0

        def memory_bytes(self, plan, spaces):
            return 0, self.buffer


def test_a_users_plugins_get_their_columns_and_plots(train, monkeypatch):
    run = train(f"{OWN} epochs=1 transport=memory trace.epochs=1")
    monkeypatch.setitem(sys.modules, __name__, None)
    assert list(run.metrics)[2:6] == ["efficiency", "volume", "trust", "return_0"]
    assert main_figures([run]) == ["efficiency", "volume", "trust", "price"]
    assert list(read_episode(run).background_kinds) == ["rumour"]
    assert (run.path / "policy.png").exists()


@pytest.mark.parametrize(
    ("key", "cause"), [("protocol.words", "a frame .* protocol.words="), ("learner.buffer", "of memory")]
)
def test_a_users_plugins_are_refused_by_their_own_sizes(train, key, cause):
    with pytest.raises(BadInput, match=cause):
        train(f"{OWN} {key}={10**15}")


def test_a_users_game_says_which_settings_a_trained_policy_needs(monkeypatch):
    trained = plan_for(OWN)
    check_policy_fits(trained, plan_for(f"{OWN} game.tax=1"))
    with pytest.raises(BadInput, match=r"trained with game\.currency euro, and cannot play with yen"):
        check_policy_fits(trained, plan_for(f"{OWN} game.currency=yen"))
    monkeypatch.setattr(Market, "observation_keys", ("currency",))
    with pytest.raises(BadInput, match=r"observation_keys has 'currency'; choose from .*game\.currency"):
        check_policy_fits(trained, trained)


def test_a_lone_name_in_place_of_a_tuple_is_refused():
    with pytest.raises(BadInput, match="headlines must be a tuple"):
        find_protocol(f"{__name__}:Typo")


def test_the_core_names_no_built_in_part():
    entries = [*GAMES.items(), *PROTOCOLS.items(), *LEARNERS.items()]
    names = {word for name, entry in entries for word in (name, entry.target.partition(":")[0])}
    names |= {figure for game in map(find_game, GAMES) for figure in (*game.headlines, *game.curves)}
    for protocol in map(find_protocol, PROTOCOLS):
        names |= {*protocol.policy_panels, *protocol.background_kinds}
    for part, base in (("game", Game), ("protocol", Protocol)):
        built_in, settings_of = CATALOGUE[part]
        keys = {key for name in built_in for key in settings_of(name).model_fields}
        names |= {f"{part}.{key}" for key in keys - base.Settings.model_fields.keys()}
    # These are also everyday words.
    names -= {"none", "random", "grid"}
    found = {}
    for path in (*ROOT.glob("orchestrator/**/*.py"), *ROOT.glob("quidpro/*/**/*.py")):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        words = {node.value for node in nodes if isinstance(node, ast.Constant)}
        words |= {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
        words |= set(map(".".join, LOOKED_UP.findall(path.read_text())))
        packages = {word for word in words if str(word).startswith(("agent_node.dcl", "agent_node.mediator"))}
        if "papers" not in path.parts and (named := words & names | packages):
            found[path.relative_to(ROOT).as_posix()] = named
    assert found == ALLOWED
