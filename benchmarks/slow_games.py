"""What spare cores gain for outside environments: `python benchmarks/slow_games.py [EPOCHS]`.

Each run is timed as it is by default, beside the same run with all its copies in one process.
"""

import sys
import tempfile
from collections.abc import Iterator

from measure import Timing, print_table

import quidpro
from orchestrator.config import parse_assignments
from quidpro.cores import usable_cores

GAMES = {
    "Rock, paper, scissors": "game=pettingzoo.classic.rps.rps:parallel_env",
    "`lbforaging`, 8 × 8": "game=lbforaging:Foraging-8x8-2p-2f-v3",
    "`rware`, tiny": "game=rware:rware-tiny-2ag-v2 game.steps=100",
    "MPE, simple spread": "game=mpe2.simple_spread_v4:parallel_env",
    "Pursuit": "game=pettingzoo.sisl.pursuit.pursuit:parallel_env game.max_cycles=20",
}


def measure(words: str) -> tuple[float, bytes]:
    """The milliseconds of an epoch, with the start of any child processes, and the metrics."""
    with tempfile.TemporaryDirectory() as out:
        run = quidpro.run(parse_assignments(words.split()), out=out, quiet=True)
        return Timing.of(run).epoch_ms, (run.path / "metrics.csv").read_bytes()


def rows(epochs: int) -> Iterator[list[str]]:
    for name, game in GAMES.items():
        words = f"{game} protocol=none episodes=16 epochs={epochs} transport=memory"
        (alone, expected), (spread, found) = measure(f"{words} game_cores=1"), measure(words)
        same = "yes" if found == expected else "NO"
        yield [name, f"{alone:.0f} ms", f"{spread:.0f} ms", f"{alone / spread:.2f} ×", same]


if __name__ == "__main__":
    header = ["Environment", "An epoch on one core", f"On {usable_cores()}", "Gain", "Same bytes"]
    print_table(header, rows(int(sys.argv[1]) if sys.argv[1:] else 200))
