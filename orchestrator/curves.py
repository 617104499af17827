"""The plot that every run leaves in its folder."""

import math

from matplotlib.figure import Figure

from orchestrator.results import Run

_PANELS = (
    "efficiency",
    "own_coin_rate",
    "cooperation_rate",
    "agreement_rate",
    "equality",
    "peace",
    "messages",
)
_POINTS = 200


def draw_curves(run: Run) -> None:
    """Writes curves.png: the mean over seeds, in a band from the lowest seed to the highest."""
    metrics, config = run.metrics, run.config
    panels = [name for name in _PANELS if name in metrics and metrics[name].notna().any()]
    span = math.ceil(metrics["epoch"].max() / _POINTS)
    bins = (metrics["epoch"] - 1) // span
    smooth = metrics.groupby([bins.rename("bin"), "seed"])[["epoch", *panels]].mean().groupby("bin")
    figure = Figure(figsize=(4 * len(panels), 3.4), layout="constrained")
    title = f"{config['protocol']} on {config['game']}, {config['agents']} agents, {config['seeds']} seed(s)"
    figure.suptitle(title, parse_math=False)
    epochs = smooth["epoch"].mean()
    for axes, name in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        axes.fill_between(epochs, smooth[name].min(), smooth[name].max(), alpha=0.25, linewidth=0)
        axes.plot(epochs, smooth[name].mean(), marker="o" if len(epochs) == 1 else "")
        axes.set(xlabel="epoch", ylabel=name.replace("_", " "))
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(run.path / "curves.png", dpi=110)
