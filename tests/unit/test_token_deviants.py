"""The token deviants, on the episode that test_tokens.py works through with honest agents."""

import pytest

from tests.unit.test_tokens import WORKED, play


@pytest.mark.parametrize(
    ("deviant", "shaped", "requests", "responses"),
    [
        ("0=silent", [[1, 0, 0], [1, 0, 0], [1, -1, 1]], 6, 3),
        ("0=no-requests", [[2, 1, 1], [1, 0, 0], [1, -1, 1]], 6, 6),
        ("0=ignores-responses", [[2, 1, 1], [1, 0, 1], [2, -1, 1]], 10, 10),
        # At the last step agent 2 alone would refuse, so the others gain if it is mute or lies.
        ("2=no-responses", [[3, 1, 2], [1, 0, 3], [2, -1, 1]], 10, 6),
        ("2=liar", [[1, 1, 2], [1, 0, 3], [2, -1, 1]], 10, 10),
    ],
)
def test_mate_with_a_deviant_as_worked_by_hand(deviant, shaped, requests, responses):
    sent = {"request": requests, "response": responses}
    assert play(f"{WORKED} protocol=mate deviants.{deviant}") == (shaped, sent)


def test_a_silent_agent_in_si_mate_tells_no_improvement_and_never_punishes_itself():
    shaped, sent = play(f"{WORKED} protocol=si-mate deviants.1=silent")
    # The others' U′ is 2, −5, −2, so agent 0 asks with 2.
    assert shaped == [[3, 0, 0], [0, 1, 1], [2, -2, 0]]
    assert sent == {"improvement": 12, "request": 2, "response": 1}


def test_a_liar_in_si_mate_misleads_the_others_and_not_itself():
    shaped, _ = play(f"{WORKED} protocol=si-mate deviants.1=liar")
    # The others' U′ is 3, −6, −3, so agent 0 asks with 3, which the liar likes and refuses.
    assert shaped == [[-2, 0, 3], [3, -9, 4], [3, -2, 3]]


@pytest.mark.parametrize("protocol", ["mate", "si-mate", "mediate", "drive"])
def test_silent_agents_send_nothing_and_keep_the_games_rewards(protocol):
    silent = " ".join(f"deviants.{agent}=silent" for agent in range(3))
    assert play(f"{WORKED} protocol={protocol} {silent}") == ([[1, 0, 0], [0, 1, 1], [0, -2, 0]], {})
