"""The tables that end a run."""

from rich import box
from rich.console import Console
from rich.table import Table

from orchestrator.storage.epoch import is_count
from orchestrator.storage.figure_names import display_name
from orchestrator.storage.metrics_file import FINAL_EPOCHS
from orchestrator.storage.results import Run
from quidpro.exchange.meter import COUNT_NAMES
from quidpro.wire.frames import ENV_KINDS

# With more agents than this, the figures of single agents are left to metrics.csv.
_MOST_AGENTS_LISTED = 4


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
            spread = "" if figure["std"] is None else f"{figure['std']:.3f}"
            mean = "infinite" if figure["mean"] is None else f"{figure['mean']:.3f}"
            results.add_row(display_name(name), mean, spread)

    shared = f"seeds={config['seeds']} episodes={config['episodes']} window={config['network.window']}"
    traffic = table(f"Traffic of all agents ({shared})", "kind", *COUNT_NAMES)
    by_kind = run.traffic.groupby("kind")[list(COUNT_NAMES)].sum(min_count=1)
    for with_env in (False, True):
        for kind, counts in by_kind[by_kind.index.isin(ENV_KINDS) == with_env].iterrows():
            cells = ["" if count != count else f"{count:,.0f}" for count in counts]
            traffic.add_row(f"{kind} (env)" if with_env else str(kind), *cells)
        traffic.add_section()
    show(
        "",
        results,
        traffic,
        f"{epochs} epochs in {summary['train_seconds']:.1f} s. Results are in {run.path}",
    )
