"""Plots final welfare against `network.loss`, with a line for each protocol."""

import argparse
from pathlib import Path

import pandas as pd
from measure import print_table

from orchestrator.analysis.plots.style import drawing, point_style
from orchestrator.storage.metrics_reader import FINAL_EPOCHS
from quidpro import Run


def finals(run: Run) -> pd.DataFrame:
    """A row for each seed."""
    config = run.config
    last = run.metrics.query(f"epoch > {config['epochs'] - FINAL_EPOCHS}")
    by_seed = last.groupby("seed", as_index=False)["efficiency"].mean()
    return by_seed.assign(protocol=config["protocol"], loss=config["network.loss"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a sweep over protocol and network.loss")
    parser.add_argument("image", type=Path)
    arguments = parser.parse_args()
    runs = [Run(config.parent) for config in sorted(arguments.folder.glob("*/config.yaml"))]
    if unfinished := [str(run.path) for run in runs if not run.done]:
        parser.error(f"not finished: {', '.join(unfinished)}")
    table = pd.concat(map(finals, runs))
    with drawing(arguments.image, columns=1.3) as figure:
        axes = figure.subplots()
        for index, (protocol, seeds) in enumerate(table.groupby("protocol")):
            axes.plot(seeds.groupby("loss")["efficiency"].mean(), label=protocol, **point_style(index), ms=4)
            axes.scatter(seeds["loss"], seeds["efficiency"], 8, alpha=0.4, **point_style(index))
        title = "{game}, {agents} agents, profile {profile}, epoch {epochs:,}".format_map(runs[0].config)
        axes.set(xlabel="share of messages lost", ylabel="welfare", title=title)
        axes.legend()
    rows = (
        [protocol, f"{loss:g}", f"{seeds.mean():.1f}", ", ".join(f"{value:.1f}" for value in seeds)]
        for (protocol, loss), seeds in table.groupby(["protocol", "loss"])["efficiency"]
    )
    print_table(["Protocol", "Loss", "Welfare", "By seed"], rows)


if __name__ == "__main__":
    main()
