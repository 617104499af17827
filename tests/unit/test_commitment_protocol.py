import numpy as np

from quidpro import CommitmentProtocol
from tests.support.in_process import RECORDER, Stage


class Truce(CommitmentProtocol):
    """All agree to cooperate, without a word."""

    @classmethod
    def deal_steps(cls, settings):
        return 2

    def deal(self, step):
        return np.zeros((2, 2, *self.seat.batch), int)


def test_the_server_enforces_the_deals_of_a_users_protocol():
    figures = Stage(f"game=ipd game.steps=4 protocol={__name__}:Truce learner={RECORDER}").play()["env"]
    assert figures["agreement_rate"] == figures["cooperation_rate"] == 1
