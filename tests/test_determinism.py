import pytest

from tests.support import metrics_bytes

SHORT = "agents=3 game.steps=12 network.window=5"


@pytest.mark.parametrize("seeds", [1, 7])
@pytest.mark.parametrize("episodes", [1, 10])
def test_metrics_are_the_same_on_grpc_and_in_memory(train, seeds, episodes):
    words = f"{SHORT} seeds={seeds} episodes={episodes}"
    assert metrics_bytes(train(words)) == metrics_bytes(train(words, transport="memory"))
