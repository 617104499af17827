"""The built-in CNN on a GPU beside one core of the CPU, on Coin boards of several sizes."""

from collections.abc import Iterator

from measure import print_table, through_cli

COIN = "agents=4 protocol=si-mate transport=memory network.window=episode learner.network=cnn"
# The settings, and the epochs that are timed on the CPU.
CASES = {"game.size=5": 40, "game.size=32": 8, "game.size=64 learner.hidden=128": 2}


def compare() -> Iterator[list[str]]:
    for words, epochs in CASES.items():
        cpu = through_cli(f"{COIN} {words} {epochs=}").epoch_ms
        gpu = through_cli(f"{COIN} {words} epochs=40 learner.device=cuda").epoch_ms
        yield [f"`{words}`", f"{cpu:,.0f}", f"{gpu:,.0f}", f"{cpu / gpu:.1f} ×"]


if __name__ == "__main__":
    print_table(["Settings", "CPU, ms an epoch", "GPU", "Speed"], compare())
