import base64
import csv
import json
import re
import shutil
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from orchestrator import load, report
from orchestrator.analysis.plots.welfare import WelfarePoint, draw_welfare_against_cost
from orchestrator.analysis.reports import plots
from orchestrator.analysis.reports.page import Page, ReportTable
from orchestrator.analysis.reports.series import Series, read_series, sort_into_sections
from orchestrator.storage.results import Run, find_runs
from quidpro.errors import BadInput
from tests.support.fake_runs import fake_run

FLAT = [[1.0, 1.0]]
ODD_NAME = r"=_<b>$\frac$ & 100%"


class Parsed(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


def sections_of(tmp_path, *settings):
    for index, words in enumerate(settings):
        fake_run(tmp_path / f"run-{index}", words, efficiency=FLAT)
    sections = sort_into_sections(find_runs([tmp_path]))
    return {title: {label: len(runs) for label, runs in one.items()} for title, one in sections.items()}


@pytest.mark.parametrize(
    ("settings", "labels"),
    [
        (["protocol=mate", "protocol=none"], ["none", "mate"]),
        (
            ["protocol=mate", "protocol=mate protocol.token=2", ""],
            ["mate token=1", "mate token=2", "si-mate"],
        ),
        (["", "profile=tuned"], ["si-mate profile=paper", "si-mate profile=tuned"]),
        (["", "deviants.0=silent"], ["si-mate", "si-mate deviants.0=silent"]),
        (["", "population.1.learner.lr=0.5"], ["si-mate", "si-mate population.1.learner.lr=0.5"]),
        (["", "transport=memory"], ["si-mate transport=grpc", "si-mate transport=memory"]),
        (["", ""], ["si-mate folder=run-0", "si-mate folder=run-1"]),
    ],
)
def test_a_label_has_the_fewest_settings_that_tell_runs_apart(tmp_path, settings, labels):
    assert list(sections_of(tmp_path, *settings)["coin, 2 agents"]) == labels


def test_runs_on_other_seeds_are_one_series(tmp_path):
    assert sections_of(tmp_path, "", "seed=1 transport=memory") == {"coin, 2 agents": {"si-mate": 2}}


def test_each_game_and_size_has_a_section(tmp_path):
    assert sections_of(tmp_path, "", "protocol=none", "agents=4", "game=ipd") == {
        "coin, 2 agents": {"none": 1, "si-mate": 1},
        "coin, 4 agents": {"si-mate": 1},
        "ipd, 2 agents": {"mate": 1},
    }


def test_a_section_is_titled_by_the_swept_key_and_not_by_what_follows_from_it(tmp_path):
    game = "game=tests.support.zoo:Map game.origin"
    titles = sections_of(tmp_path, f"{game}=100 protocol=none", f"{game}=9000 protocol=mate")
    assert [title.split()[-1] for title in titles] == ["game.origin=100", "game.origin=9000"]


def test_one_method_is_compared_across_the_sizes_of_a_game(tmp_path):
    assert sections_of(tmp_path, "", "agents=4") == {"coin": {"si-mate agents=2": 1, "si-mate agents=4": 1}}


def test_runs_of_unequal_length_are_series_of_their_own(tmp_path):
    fake_run(tmp_path / "a", "seed=7", efficiency=[[7, 8, 9]])
    fake_run(tmp_path / "b", "", efficiency=[[1, 2], [3, 4]])
    table = pd.read_csv(report(tmp_path, quiet=True).with_name("results-coin-2-agents.csv"))
    assert table[["series", "mean"]].to_numpy().tolist() == [
        ["si-mate epochs=3", 8],
        ["si-mate epochs=2", 2.5],
    ]


def test_a_series_that_a_run_under_way_cuts_short_says_so(tmp_path, capsys):
    fake_run(tmp_path / "a", "seed=7", efficiency=[[7, 8, 9]])
    rows = fake_run(tmp_path / "b", "", "running", efficiency=[[1, 2, 3]]) / "metrics.csv"
    rows.write_text("seed,epoch,efficiency\n0,1,1\n0,2,2\n")
    assert read_series("", find_runs([tmp_path])).curve("efficiency").tolist() == [[1, 2], [7, 8]]
    for said in (report(tmp_path, quiet=True).read_text(), capsys.readouterr().err):
        assert "up to epoch 2, where the shortest of its runs ends. The longest has 3." in said


def test_an_infinite_figure_is_reported_as_such(tmp_path):
    fake_run(tmp_path / "run", "", efficiency=FLAT * 2, odds=[[0, np.inf], [0, 0]])
    page = report(tmp_path, metric="odds", quiet=True)
    assert pd.read_csv(page.with_name("results-coin-2-agents.csv"))["mean"].item() == np.inf
    assert "inf" in Parsed(page).texts


def test_a_run_cut_at_any_byte_gives_its_whole_epochs(tmp_path):
    run = Run(fake_run(tmp_path / "run", "", "running", efficiency=[[1.25, 2.25], [3.25, 4.25]]))
    whole, content = run.metrics, (run.path / "metrics.csv").read_bytes()
    for length in range(len(content)):
        (run.path / "metrics.csv").write_bytes(content[:length])
        rows = 2 if content[:length].count(b"\n") > 2 else 0
        assert run.metrics.to_numpy().tolist() == whole[:rows].to_numpy().tolist()


def test_load_puts_the_settings_that_differ_beside_each_row(tmp_path):
    fake_run(tmp_path / "a", "protocol=mate protocol.token=2", efficiency=[[1, 2]], token=[[5, 6]])
    fake_run(tmp_path / "deeper" / "b", "protocol=none seed=4", efficiency=[[3, 4]])
    (tmp_path / "config.yaml").write_text("of: another program")
    expected = pd.DataFrame(
        {
            "run": ["a", "a", "deeper/b", "deeper/b"],
            "label": ["mate", "mate", "none", "none"],
            "protocol": ["mate", "mate", "none", "none"],
            "protocol.token": [2, 2, None, None],
            "protocol.improvement": ["td", "td", None, None],
            "seed": [0, 0, 4, 4],
            "epoch": [1, 2, 1, 2],
            "efficiency": [1, 2, 3, 4],
            "token": [5, 6, None, None],
        }
    )
    pd.testing.assert_frame_equal(load(tmp_path), expected)
    pd.testing.assert_frame_equal(load(tmp_path / "a", tmp_path), expected)
    assert list(load(tmp_path / "a")) == ["seed", "epoch", "efficiency", "token"]


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    """MATE has finished 100 epochs, `none` is at 60, and SI-MATE has yet to begin."""
    folder = tmp_path_factory.mktemp("sweep")
    steps = np.repeat([[0, 10], [0, 20], [0, 30], [0, 100]], 50, axis=1)
    spent = np.full(steps.shape, 70)
    fake_run(folder / "mate", "protocol=mate", efficiency=steps, payload_bytes=spent)
    (folder / "mate/traffic.csv").write_text(
        f"sender,receiver,kind,payload_bytes\n0,1,request,{spent.sum()}\n"
    )
    fake_run(folder / ODD_NAME, "protocol=none", "running", efficiency=np.repeat([[1], [5]], 60, axis=1))
    with (folder / ODD_NAME / "metrics.csv").open("a") as file:
        file.write("0,61,1\n1,61,99")
    (fake_run(folder / "late", "", "running", efficiency=FLAT) / "metrics.csv").unlink()
    return report(folder, threshold=15, quiet=True)


def test_the_table_has_each_statistic_of_runs_under_way(reported):
    table = pd.read_csv(reported.with_name("results-coin-2-agents.csv"), index_col="series")
    figures = ["seeds", "epochs", "mean", "iqm", "seeds_at_threshold"]
    assert table[figures].to_numpy().tolist() == [[2, 60, 3, 3, 0], [4, 100, 40, 25, 3]]
    assert table.loc["none", ["low", "high"]].tolist() == pytest.approx([-22.412, 28.412], abs=1e-3)
    # At epoch 60, MATE's seeds have 2, 4, 6 and 20, against 1 and 5.
    assert table.loc["mate", "probability_of_improvement"] == 6 / 8
    # They get there at epochs 52, 51 and 51, and the first never does.
    assert table.loc["mate", "epochs_to_threshold"] == 51.5
    assert f"Not finished: {ODD_NAME}; late." in "".join(Parsed(reported).texts)


def test_the_page_holds_its_plots_and_each_is_a_file_too(reported):
    tags = Parsed(reported).tags
    embedded = [re.search(r"base64,(\S+)", found["src"])[1] for tag, found in tags if tag == "img"]
    names = [f"{name}-coin-2-agents" for name in ("curves", "welfare", "traffic")]
    assert list(map(base64.b64decode, embedded)) == [
        reported.with_name(f"{name}.png").read_bytes() for name in names
    ]
    assert all(b"/Type3" not in reported.with_name(f"{name}.pdf").read_bytes() for name in names)
    assert all(reported.with_name(found["href"]).is_file() for tag, found in tags if tag == "a")
    assert not {"script", "link", "b"} & {tag for tag, _ in tags}


def test_a_name_stays_text_in_html_csv_and_latex(reported):
    assert ODD_NAME in Parsed(reported).texts
    with reported.with_name("runs.csv").open() as file:
        assert f"'{ODD_NAME}" in [row["Folder"] for row in csv.DictReader(file)]
    escaped = r"=\_\textless{}b\textgreater{}\$\textbackslash{}frac\$ \& 100\% & running"
    assert escaped in reported.with_name("runs.tex").read_text()


def test_latex_does_not_take_a_row_for_an_argument_of_the_line_break():
    assert "{[}1, $-$2{]} \\\\\n{*} \\\\" in ReportTable([{"a": "[1, −2]"}, {"a": "*"}]).as_latex()


def test_a_name_stays_text_in_a_plot(tmp_path, monkeypatch):
    drawn, name = set(), ODD_NAME[1:]
    draw = Text.draw
    monkeypatch.setattr(Text, "draw", lambda text, to: (drawn.add(text.get_text()), draw(text, to)))
    series = Series(name, {"efficiency": np.array(FLAT)})
    plots.learning_curves(Page(tmp_path, ""), "../up", [series], {name: 0}, ["efficiency"])
    assert name in drawn
    assert (tmp_path / "curves-up.png").exists()


def test_traffic_is_totalled_by_kind_with_the_server_apart(train, tmp_path):
    run = train("game.steps=4 epochs=2 seeds=2")
    path = report(run, out=tmp_path / "elsewhere", metric="critic_loss", quiet=True)
    totals = pd.read_csv(path.with_name("traffic-totals-coin-2-agents.csv"), index_col="kind")
    assert list(totals.index) == ["improvement", "request", "response", "env"]
    assert totals.loc["improvement", ["messages", "frames"]].tolist() == [2 * 4 * 2 * 2 * 10, 2 * 4 * 2]
    assert totals["bytes"].sum() == run.traffic["bytes"].sum()
    results = pd.read_csv(path.with_name("results-coin-2-agents.csv"))
    assert results["mean"].item() == pytest.approx(run.summary["final"]["critic_loss"]["mean"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "eficiency"}, "no run has logged 'eficiency'. Did you mean 'efficiency'"),
        ({"baseline": "mate"}, "no series is called 'mate'. Choose from 'si-mate'"),
        ({"threshold": np.inf}, "finite"),
    ],
)
def test_a_wrong_option_is_refused_before_anything_is_written(tmp_path, options, message):
    fake_run(tmp_path / "run", "", efficiency=FLAT)
    with pytest.raises(BadInput, match=message):
        report(tmp_path, **options)
    assert not (tmp_path / "report").exists()


def test_folders_with_nothing_to_report_are_refused(tmp_path):
    run = fake_run(tmp_path / "run", "", "running", efficiency=FLAT)
    for content, message in (
        ("", "no run has finished an epoch"),
        ("seed,epoch,efficiency\n0,1,x\n", "efficiency holds 'x'"),
    ):
        (run / "metrics.csv").write_text(content)
        with pytest.raises(BadInput, match=message):
            report(tmp_path)
    shutil.rmtree(run)
    for path, message in ((run, "is not a folder"), (tmp_path, "holds no run")):
        with pytest.raises(BadInput, match=message):
            report(path)


def test_cross_play_is_named_by_its_borrowed_agents_and_never_pooled_with_self_play(tmp_path):
    borrowed_agent = {"1": {"run": "/runs/b", "seeds": [4]}}
    for seed, (trained, borrowed) in enumerate([("a", {}), ("a", borrowed_agent), ("b", {})]):
        folder = fake_run(tmp_path / str(seed), f"protocol=mate seed={seed}", efficiency=FLAT)
        (folder / "eval.json").write_text(json.dumps({"run": f"/runs/{trained}", "borrowed": borrowed}))
    labels = ["mate eval=a", "mate borrow.1=b@4", "mate eval=b"]
    assert list(load(tmp_path)["label"].unique()) == labels
    assert [list(section) for section in sort_into_sections(find_runs([tmp_path])).values()] == [labels]


def test_the_folder_of_another_program_is_passed_over(tmp_path):
    fake_run(tmp_path / "ours", "protocol=mate", efficiency=FLAT)
    (tmp_path / "theirs/checkpoints").mkdir(parents=True)
    (tmp_path / "theirs/config.yaml").write_text("model: resnet")
    assert set(load(tmp_path)["run"]) == {"ours"}


def test_traffic_is_ranked_by_bytes_and_not_by_messages(train, tmp_path):
    words = "game.steps=20 episodes=1 epochs=1 transport=memory"
    runs = [train(f"{words} protocol={protocol}") for protocol in ("none", "si-mate", "dcl")]
    page = report(*runs, out=tmp_path / "report", quiet=True)
    assert "Welfare against the payload bytes" in page.read_text()
    totals = pd.read_csv(page.with_name("traffic-totals-coin-2-agents.csv"))
    assert totals["series"].unique().tolist() == ["dcl", "si-mate", "none"]
    # The kind with the fewest messages.
    assert totals.loc[0, ["kind", "messages"]].tolist() == ["weights", totals["messages"][:5].min()]


def test_each_agents_return_is_shown_with_the_inequality_that_the_mean_over_seeds_hides(tmp_path):
    fake_run(tmp_path / "run", "", efficiency=[[10], [12]], return_0=[[1], [10]], return_1=[[9], [2]])
    page = report(tmp_path, quiet=True)
    assert pd.read_csv(page.with_name("returns-means-coin-2-agents.csv")).to_dict("records") == [
        {
            "series": "si-mate",
            "figure": "return",
            "lowest": 1.5,
            "highest": 9.5,
            "agent_0": 5.5,
            "agent_1": 5.5,
        }
    ]
    assert page.with_name("returns-coin-2-agents.png").exists()


@pytest.mark.parametrize(("dearest", "scale"), [(70, "linear"), (1e6, "symlog")])
def test_a_method_that_sends_nothing_has_a_place_beside_those_that_do(dearest, scale):
    costs = {0: "", 20: "tokens", dearest: "tokens"}
    points = [WelfarePoint("", np.array([cost]), np.ones(1), 0, line=line) for cost, line in costs.items()]
    draw_welfare_against_cost(axes := Figure().add_subplot(), points, "bytes")
    low, high = axes.get_xlim()
    assert axes.get_xscale() == scale and low < 0 and high > dearest
    assert list(axes.lines[0].get_xdata()) == [20, dearest]


def test_an_empty_traffic_file_is_named(tmp_path):
    (fake_run(tmp_path / "run", "protocol=mate", efficiency=FLAT) / "traffic.csv").touch()
    with pytest.raises(BadInput, match=r"traffic\.csv is damaged"):
        _ = Run(tmp_path / "run").traffic


def test_a_run_that_ends_during_its_report_is_unfinished_throughout(tmp_path, monkeypatch):
    folder = fake_run(tmp_path / "run", "protocol=mate", status="running", efficiency=FLAT)

    def end_the_run(*_):
        summary = Run(folder).summary | {"status": "done", "epochs": 9}
        (folder / "summary.json").write_text(json.dumps(summary))

    monkeypatch.setattr(plots, "learning_curves", end_the_run)
    page = report(folder, quiet=True).read_text()
    assert "Not finished" in page and ">running<" in page and ">done<" not in page


def test_seeds_are_pooled_within_each_transport(tmp_path):
    settings = [f"transport={transport} seed={seed}" for transport in ("grpc", "mqtt") for seed in (0, 1)]
    for index, words in enumerate(settings):
        fake_run(tmp_path / f"run-{index}", words, efficiency=FLAT)
    seeds = load(tmp_path).groupby("label")["seed"].nunique()
    assert seeds.to_dict() == {"si-mate transport=grpc": 2, "si-mate transport=mqtt": 2}


def test_a_new_report_removes_the_files_of_the_one_before_and_no_others(tmp_path):
    (tmp_path / "mine.csv").touch()
    for name in ("first", "second"):
        page = Page(tmp_path, "")
        page.table(name, "", ReportTable([{"a": "1"}]))
        page.write()
    assert {path.name for path in tmp_path.iterdir()} == {
        "mine.csv",
        "report.html",
        "second.csv",
        "second.tex",
    }


def test_a_report_that_cannot_be_written_says_why(tmp_path):
    fake_run(tmp_path / "run", "", efficiency=FLAT)
    (tmp_path / "out" / "report.html").mkdir(parents=True)
    with pytest.raises(BadInput, match=r"cannot write .*report\.html: Is a directory"):
        report(tmp_path / "run", out=tmp_path / "out")
