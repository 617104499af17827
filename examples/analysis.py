"""Sweeps MATE's token against no protocol, and analyses the result with pandas.

python examples/analysis.py runs/token-sizes [EPOCHS]
"""

import sys

from quidpro import load, sweep

out, epochs = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 150

done = sweep(
    "demo",
    protocol={"name": ["none", "mate"], "token": [0.5, 1.5]},
    epochs=epochs,
    seeds=3,
    transport="memory",
    network={"window": "episode"},
    out=out,
)
metrics = load(done)

# Seeds are independent and epochs are not, so average within each seed before comparing.
last_tenth = metrics[metrics["epoch"] > 0.9 * epochs]
per_seed = last_tenth.groupby(["label", "seed"])[["efficiency", "own_coin_rate", "messages"]].mean()
print(per_seed.groupby("label").agg(["mean", "sem"]).round(2))

# Every run has the same seeds, so they can be compared in pairs.
efficiency = per_seed["efficiency"].unstack("label")
print("\nEfficiency gained over no protocol:")
print(efficiency.drop(columns="none").sub(efficiency["none"], axis="index").round(2))
