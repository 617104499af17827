"""Kills and freezes the processes of runs and sweeps at random, and checks that no result changes.

    python -m benchmarks.soak --faults 100

The seed decides each fault's victim, signal and moment. Where exactly it lands is up to the scheduler.
Copies with different seeds may share one --out, and their faults are then counted together. It needs Linux.
"""

import argparse
import csv
import itertools
import random
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

from .command import Command, SoakFailed
from .experiments import EXPERIMENTS
from .faults import MOMENTS, VICTIMS, Landed, draw_faults, run_with_faults


def soak(names: list[str], out: Path, faults: int, per_run: int, seed: int, timeout_s: float) -> int:
    """Takes the experiments in turn. Returns how many failed."""
    undisturbed, failures = {}, 0
    for number, name in enumerate(itertools.cycle(names)):
        if len(read_faults(out)) >= faults:
            break
        experiment, folder = EXPERIMENTS[name], out / f"{name}-{seed}-{number}"
        if name not in undisturbed:
            undisturbed[name] = Command(experiment, out / f"{name}-{seed}-undisturbed").finish()
        dice = random.Random(f"{seed}/{number}")
        pace = f"recoveries=1000 timeout_s={timeout_s} checkpoint_s={dice.choice([0, 0, 0.05])}"
        experiment = replace(experiment, words=f"{experiment.words} {pace}")
        drawn = itertools.islice(draw_faults(dice, experiment), per_run)
        try:
            results, landed = run_with_faults(experiment, folder, drawn)
            if results != undisturbed[name]:
                raise SoakFailed(f"{folder} differs from its undisturbed twin")
        except SoakFailed as failure:
            failures += 1
            print(f"FAILED: {failure}", flush=True)
        else:
            with (folder / "faults.csv").open("w") as file:
                csv.writer(file).writerows(landed)
            print(f"{folder.name} is identical after {len(landed)} faults", flush=True)
    return failures


def read_faults(out: Path) -> list[Landed]:
    """Those of the runs that have passed."""
    rows = (row for path in out.glob("*/faults.csv") for row in csv.reader(path.read_text().splitlines()))
    return [Landed(victim, signal, moment, float(seconds)) for victim, signal, moment, seconds in rows]


def print_table(landed: list[Landed]) -> None:
    counts = Counter((fault.victim, fault.signal, fault.moment) for fault in landed)
    print(f"{len(landed)} faults".ljust(30), *(f"{moment:>10}" for moment in MOMENTS), "   longest")
    for victim, signal in itertools.product(VICTIMS, ["SIGKILL", "SIGSTOP"]):
        longest = max((fault.seconds for fault in landed if fault[:2] == (victim, signal)), default=0)
        cells = (f"{counts[victim, signal, moment]:10}" for moment in MOMENTS)
        print(f"{victim:22}{signal:8}", *cells, f"{longest:8.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", choices=EXPERIMENTS, help="the experiments; all by default")
    parser.add_argument("--faults", type=int, default=100, help="start runs until this many have landed")
    parser.add_argument("--per-run", type=int, default=60, help="the most faults in a run or a sweep")
    parser.add_argument("--timeout-s", type=float, default=3, help="what each freeze costs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="by default, a new temporary folder")
    arguments = parser.parse_args()

    out = arguments.out or Path(tempfile.mkdtemp(prefix="soak-"))
    print(f"Runs are in {out}", flush=True)
    names = arguments.names or list(EXPERIMENTS)
    failures = soak(names, out, arguments.faults, arguments.per_run, arguments.seed, arguments.timeout_s)
    print_table(read_faults(out))
    if failures:
        raise SystemExit(f"{failures} runs failed")


if __name__ == "__main__":
    main()
