"""The plot that `run` and `resume` leave in a run's folder."""

from orchestrator.analysis.plots.style import drawing
from orchestrator.analysis.reports.plots import draw_panel
from orchestrator.analysis.reports.series import main_figures, read_series
from orchestrator.storage.results import Run


def draw_curves(run: Run) -> None:
    """Writes curves.png: the mean over seeds, in its 95% t interval."""
    config, series = run.config, read_series("", [run])
    assert series
    cost = "payload_bytes" if series.has("payload_bytes") else "messages"
    names = [name for name in (*main_figures([run]), cost) if series.has(name)]
    title = f"{config['protocol']} on {config['game']}, {config['agents']} agents, {config['seeds']} seed(s)"
    with drawing(run.path / "curves.png", columns=len(names)) as plot:
        plot.suptitle(title)
        for place, name in enumerate(names, 1):
            draw_panel(plot.add_subplot(1, len(names), place), name, [series], {"": 0})
