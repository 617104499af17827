"""The settings and sizes that all protocols share on one game."""

from dataclasses import dataclass
from pathlib import Path

import yaml

from orchestrator.analysis.benchmark.records import Conditions
from orchestrator.analysis.labels import is_experimental
from orchestrator.config import Flat, resolve
from orchestrator.config.defaults import profile_rules
from orchestrator.config.idle import in_effect, refuse_idle
from orchestrator.config.sources import flat_settings
from orchestrator.runtime.preflight import check_all

_SIZES = yaml.safe_load((Path(__file__).parent / "sizes.yaml").read_bytes())
# quidpro's profiles are tuned on lower seeds.
_SHARED = {"profile": "tuned", "seed": 100, "seeds": 3, "transport": "memory"}
# For a game without a size of its own.
_RESPONSE_SHARE, _JUDGING_EPOCHS = 0.25, 10
_QUICK_EPOCHS = 50


@dataclass(frozen=True)
class SizedGame:
    settings: Flat
    conditions: Conditions
    left_out: tuple[str, ...]


def default_games(quick: bool) -> list[str]:
    return list(_SIZES["quick" if quick else "full"])


def size_game(name: str, given: Flat, quick: bool) -> SizedGame:
    """Raises `BadInput` if not even `none` can play it with the settings given."""
    size, listed = _SIZES["full"].get(name, {}), default_games(quick=False)
    if quick:
        shortened = {"settings": size.get("settings", {}) | {"epochs": _QUICK_EPOCHS}, "response": None}
        size = _SIZES["quick"].get(name) or size | shortened
    settings = _SHARED | {"game": name} | size.get("settings", {}) | given
    plan = resolve(settings | {"protocol": "none"})
    refuse_idle(given, run := plan.run)
    check_all([(f"game={name}", plan)], cores=1)
    # With other epochs, the cheat's keep their proportion.
    share = size["response"] / size["settings"]["epochs"] if size.get("response") else _RESPONSE_SHARE
    conditions = Conditions(
        game=name,
        rank=listed.index(name) if name in listed else len(listed),
        agents=run.agents,
        steps=plan.game.steps,
        seeds=list(run.all_seeds),
        epochs=run.epochs,
        episodes=run.episodes,
        response_epochs=max(1, round(share * run.epochs)),
        judging_epochs=min(size.get("judging", _JUDGING_EPOCHS), run.epochs),
        settings={key: value for key, value in settings.items() if _needs_mention(key)},
    )
    # Or a profile might give one protocol more than another.
    equal = {"epochs": run.epochs, "episodes": run.episodes}
    return SizedGame(settings | equal, conditions, tuple(size.get("left_out", ())))


def shortened_schedules(settings: Flat) -> Flat:
    """Ends the profile's schedules with the training, so that no protocol is judged while it explores."""
    run = resolve(settings).run
    schedules = {key for rule in profile_rules() for key in rule["set"] if key.endswith("_epochs")}
    return {
        key: run.epochs
        for key, epochs in in_effect(flat_settings(run)).items()
        if key in schedules and key not in settings and epochs > run.epochs
    }


def _needs_mention(key: str) -> bool:
    told = ("game", "agents", "seed", "seeds", "epochs", "episodes", "game.steps")
    return is_experimental(key) and key not in told
