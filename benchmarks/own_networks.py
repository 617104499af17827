"""A user's module in quidpro beside `plain_torch.py`, which is given as many cores as quidpro uses."""

import os
import statistics
import subprocess
import sys
from collections.abc import Iterator

from measure import print_table, through_cli
from options import HERE, chosen, parser_with_rows, put_examples_on_path
from torch import nn

MODULES = ("small_cnn:network", "own_networks:perceptron")


def perceptron(shape: tuple[int, ...], outputs: int) -> nn.Module:
    inputs = shape[0] * shape[1] * shape[2]
    hidden = nn.Linear(inputs, 64), nn.LayerNorm(64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh()
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(64, outputs))


def plain_ms(module: str, copies: int) -> float:
    """For a seed and epoch, with that many copies running at once."""
    command = [sys.executable, HERE / "plain_torch.py", module, "20"]
    running = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(copies)]
    return statistics.mean(float(copy.communicate()[0]) for copy in running) / copies


def compare(modules: list[str], repeats: int) -> Iterator[list[str]]:
    for module in modules:
        for seeds, epochs in ((1, 20), (10, 6)):
            words = f"agents=4 protocol=none transport=memory learner.network={module} {seeds=} {epochs=}"
            copies = min(seeds, os.process_cpu_count())
            pairs = [(through_cli(words).seed_epoch_ms, plain_ms(module, copies)) for _ in range(repeats)]
            ours, plain = map(statistics.median, zip(*pairs, strict=True))
            yield [f"`{module}`", str(seeds), f"{ours:.1f}", f"{plain:.1f}", f"{plain / ours:.2f} ×"]


if __name__ == "__main__":
    parser = parser_with_rows(__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="show the median of this many runs")
    arguments = parser.parse_args()
    put_examples_on_path()
    header = ["Module", "Seeds", "quidpro, ms a seed and epoch", "Plain torch", "Speed"]
    print_table(header, compare(chosen(MODULES, arguments.rows), arguments.repeats))
