"""The seconds from `quidpro run` to a welfare of 45 on Coin with 4 agents, with a gRPC round for every step.

A run has got there once the mean of its last ten epochs has. The seeds are ones that nothing was tuned on.
"""

import argparse
import csv
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import fmean

from measure import QUIDPRO, print_table

WORDS = "game=coin agents=4 protocol=si-mate profile=tuned"
WELFARE, EPOCHS = 45, 10


def epochs_to_cooperation(table: Path) -> int | None:
    # The last piece is empty, or a row that is still being written.
    lines = table.read_text().split("\n")[:-1] if table.exists() else []
    welfare = [float(row["efficiency"]) for row in csv.DictReader(lines)]
    ends = range(EPOCHS, len(welfare) + 1)
    return next((end for end in ends if fmean(welfare[end - EPOCHS : end]) >= WELFARE), None)


def row(seed: int) -> list[str]:
    with tempfile.TemporaryDirectory() as out:
        began, quiet = time.perf_counter(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(
            [*QUIDPRO, "run", *WORDS.split(), f"seed={seed}", "--out", out], **quiet
        ) as run:
            while not (epochs := epochs_to_cooperation(Path(out, "metrics.csv"))) and run.poll() is None:
                time.sleep(0.25)
            seconds = time.perf_counter() - began
            run.terminate()
    return [str(seed), str(epochs or "never"), f"{seconds:.0f} s"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="*", default=range(100, 105))
    print_table(["Seed", "Epochs", "Time"], map(row, parser.parse_args().seeds))
