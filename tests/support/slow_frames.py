import random
import time

from agent_node.protocols.si_mate import SiMate


class Dawdling(SiMate):
    """Agents get ready in reverse order, and each sends its frames after a pause of its own."""

    def __init__(self, settings, seat, peers):
        super().__init__(settings, seat, peers)
        time.sleep(0.1 * (seat.plan.run.agents - seat.agent))
        pauses, send = random.Random(seat.agent), peers.send

        def send_late(*arguments, **options):
            time.sleep(pauses.random() / 200)
            return send(*arguments, **options)

        peers.send = send_late
