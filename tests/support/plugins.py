import numpy as np

from quidpro import Learner, Protocol, TokenProtocol, total_per_seed


class Tally(TokenProtocol):
    """Tells its rewards, and is paid a little for all that it has heard in earlier epochs."""

    class Settings(Protocol.Settings):
        rate: float = 0.01

    def __init__(self, settings, seat, peers):
        super().__init__(settings, seat, peers)
        self.heard = np.zeros(len(seat.seeds))

    def begin(self, rollout):
        self.bonus = self.settings.rate * self.heard[:, None]

    async def shape(self, window):
        inbox = await self.exchange("gossip", window.rewards)
        self.heard += total_per_seed(inbox.arrived.sum(axis=0))
        return window.rewards + self.bonus

    def figures(self, rollout):
        return {"heard": self.heard}

    def state(self):
        return {"heard": self.heard}

    def restore(self, state):
        self.heard[:] = state["heard"]


class Rota(Learner):
    """Plays one action for a whole epoch, and the next in the next."""

    class Settings(Learner.Settings):
        first: int = 0

    def __init__(self, settings, seat, spaces):
        super().__init__(settings, seat, spaces)
        self.action = np.full(len(seat.seeds), settings.first)

    def act(self, rollout, step):
        return np.broadcast_to(self.action[:, None], self.seat.batch)

    def update(self, rollout):
        self.action = (self.action + 1) % self.spaces.action_count
        return {"next_action": self.action}

    def state(self):
        return {"action": self.action}

    def restore(self, state):
        self.action = state["action"]


class Witness(Rota):
    """Logs its last input."""

    def update(self, rollout):
        return {f"input_{self.seat.agent}_{n}": x for n, x in enumerate(rollout.observations[-1, :, 0].T)}


class Halves(Protocol):
    def observe(self, rollout, step, observation):
        return observation / 2


class Forgets(Tally):
    def restore(self, state):
        pass


class Hasty(Tally):
    async def shape(self, window):
        return await super().shape(window) - window.rewards[0]


class MixesSeeds(Tally):
    async def shape(self, window):
        return await super().shape(window) - window.rewards.mean(axis=(1, 2), keepdims=True)


class Unseeded(Protocol):
    async def shape(self, window):
        return window.rewards + np.random.default_rng().random()


class TrustsTheNetwork(Protocol):
    async def shape(self, window):
        inbox = await self.peers.exchange("gossip", window.rewards)
        return np.where(inbox.arrived.any(axis=0), inbox.total(), np.nan)


class Telepathic(Protocol):
    begun = None

    def begin(self, rollout):
        if self.seat.agent == 0:
            Telepathic.begun = True

    async def shape(self, window):
        return window.rewards + bool(Telepathic.begun)


class OutOfTurn(Protocol):
    async def shape(self, window):
        await self.peers.exchange("odd" if self.seat.agent % 2 else "even", 1.0)
        return window.rewards


class Flat(Protocol):
    async def shape(self, window):
        return window.rewards.ravel()


class Mute(Protocol):
    async def shape(self, window):
        pass


class Crashes(Protocol):
    def begin(self, rollout):
        raise KeyError("token")


class Synchronous(Protocol):
    def shape(self, window):
        return window.rewards


class OneFigure(Protocol):
    def figures(self, rollout):
        return {"mood": 1.0}


class Boasts(Protocol):
    def figures(self, rollout):
        return {"efficiency": np.ones(len(self.seat.seeds))}


class Continuous(Rota):
    def act(self, rollout, step):
        return super().act(rollout, step) + 0.5


class OneAction(Rota):
    def act(self, rollout, step):
        return self.action


class Passive(Learner):
    pass


class Overwrites(Protocol):
    def figures(self, rollout):
        return {"entropy": np.zeros(len(self.seat.seeds))}
