"""The tables that end a run."""

import math
from collections.abc import Iterable, Mapping

from rich import box, filesize
from rich.console import Console
from rich.table import Table

from orchestrator.analysis.traffic import LAYERS, by_kind, by_link, measured_with
from orchestrator.storage.epoch import is_count
from orchestrator.storage.figure_names import WELFARE, display_name
from orchestrator.storage.metrics_reader import FINAL_EPOCHS
from orchestrator.storage.results import Run
from quidpro.wire.frames import ENV_KINDS

# With more agents than this, the figures of single agents are left to metrics.csv.
_MOST_AGENTS_LISTED = 4
_KIND_COLUMNS = {
    "messages": "messages",
    "dropped": "dropped",
    "payload_bytes": "payload",
    "frames": "frames",
    "empty_frames": "empty",
    "bytes": "frame bytes",
}


def table(title: str, first: str, *columns: str) -> Table:
    """A table with a column of names, then columns of numbers."""
    made = Table(first, title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD)
    for column in columns:
        made.add_column(column, justify="right")
    return made


def show(*things: object) -> None:
    """Prints on standard output, where users' text is never markup."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    for thing in things:
        console.print(thing, soft_wrap=isinstance(thing, str))


def show_results(run: Run) -> None:
    config, summary = run.config, run.summary
    epochs = summary["epochs"]
    results = table(f"Last {min(epochs, FINAL_EPOCHS)} epochs", "figure", "mean", "sd of seeds")
    for name, figure in summary["final"].items():
        of_one_agent = name.rpartition("_")[2].isdigit()
        if not is_count(name) and not (of_one_agent and config["agents"] > _MOST_AGENTS_LISTED):
            results.add_row(display_name(name), *_mean_and_spread(figure))
    conditions = measured_with(run)
    show(
        "",
        results,
        _traffic_by_kind(run),
        _traffic_in_layers(run),
        *([f"Measured with {conditions}."] if conditions else []),
        f"{epochs} epochs in {summary['train_seconds']:.1f} s. Results are in {run.path}",
    )


def final_welfare(runs: Iterable[Run]) -> Table:
    shown = table("Final welfare", "run", "mean", "sd of seeds")
    for run in runs:
        shown.add_row(run.path.name, *_mean_and_spread(run.summary["final"][WELFARE]))
    return shown


def _mean_and_spread(figure: Mapping[str, float | None]) -> tuple[str, str]:
    mean, spread = figure["mean"], figure["std"]
    return "infinite" if mean is None else f"{mean:.3f}", "" if spread is None else f"{spread:.3f}"


def _traffic_by_kind(run: Run) -> Table:
    config, kinds = run.config, by_kind(run)
    names = [name for name in _KIND_COLUMNS if kinds[name].any()]
    shared = f"seeds={config['seeds']} episodes={config['episodes']} window={config['network.window']}"
    shown = table(f"Traffic of all agents ({shared})", "kind", *(_KIND_COLUMNS[name] for name in names))
    # So that all of the columns fit into 80 characters.
    shown.collapse_padding = True
    for with_env in (False, True):
        for kind, counts in kinds[kinds.index.isin(ENV_KINDS) == with_env].iterrows():
            cells = (_amount(name, counts[name]) for name in names)
            shown.add_row(f"{kind} (env)" if with_env else str(kind), *cells)
        shown.add_section()
    return shown


def _traffic_in_layers(run: Run) -> Table | str:
    links = by_link(run)
    names = [name for name in LAYERS if links[name].any()]
    # In memory there is only the payload.
    if len(names) < 2:
        return ""
    shown = table(
        "The cost in layers", "layer", *(word for link in links.index for word in (link, "× payload"))
    )
    for name in names:
        cells = []
        for count, payload in zip(links[name], links["payload_bytes"], strict=True):
            comparable = name.endswith("bytes") and payload > 0 and not math.isnan(count)
            cells += [_amount(name, count), f"{count / payload:,.1f}" if comparable else ""]
        shown.add_row(LAYERS[name], *cells)
    return shown


def _amount(name: str, count: float) -> str:
    if math.isnan(count):
        return ""
    return filesize.decimal(int(count)) if name.endswith("bytes") else f"{count:,.0f}"
