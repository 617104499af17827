"""The runs and sweeps that are disturbed. They are tiny, since a fault takes far longer than an epoch."""

from dataclasses import dataclass

SEEDS, EPOCHS = 2, 120
TINY = f"episodes=2 seeds={SEEDS} epochs={EPOCHS}"
COIN = f"{TINY} game=coin game.steps=4 learner.hidden=8"


@dataclass(frozen=True)
class Experiment:
    words: str
    # More than one make a sweep.
    runs: int = 1


EXPERIMENTS = {
    "si-mate": Experiment(f"{COIN} protocol=si-mate agents=3"),
    "dcl": Experiment(f"{TINY} protocol=dcl game=pd"),
    "decentralized-dcl": Experiment(f"{TINY} protocol=dcl game=pd protocol.decentralized=true"),
    "lossy-mediate": Experiment(
        f"{TINY} protocol=mediate game=ipd game.steps=6 network.window=episode network.loss=0.1"
    ),
    "mediator": Experiment(f"{TINY} protocol=mediator game=pd"),
    "memory": Experiment(f"{COIN} protocol=mate transport=memory"),
    "gru": Experiment(f"{COIN} protocol=mate learner.network=gru"),
    "fishery": Experiment(f"{TINY} protocol=mate game=fishery:Fishery game.boats=2 game.max_cycles=4"),
    "pact": Experiment(f"{TINY} protocol=pact game=pd"),
    "mqtt": Experiment(f"{COIN} protocol=si-mate agents=3 transport=mqtt"),
    "sweep": Experiment(f"{TINY} protocol=none,mate,pact game=ipd game.steps=2", runs=3),
    "mqtt-sweep": Experiment(f"{TINY} protocol=mate,pact game=ipd game.steps=2 transport=mqtt", runs=2),
}
