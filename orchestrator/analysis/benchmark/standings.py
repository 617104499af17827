"""All protocols on one game, beside `none` and `team`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from orchestrator.analysis.benchmark.records import NONE, TEAM, Conditions, Scores
from orchestrator.analysis.reports.statistics import interval, mean
from quidpro.errors import BadInput

# A gain counts if it is above this much of one agent's part of the gap between `none` and `team`.
MARGIN = 0.1


@dataclass(frozen=True)
class Standings:
    conditions: Conditions
    # The highest welfare first, and those without any last.
    rows: list[Scores]

    @property
    def title(self) -> str:
        return f"{self.conditions.game}, {self.conditions.agents} agents"

    @property
    def scored(self) -> list[Scores]:
        return [row for row in self.rows if "welfare" in row.measures]

    def welfare_of(self, protocol: str) -> float:
        """NaN while it is unknown."""
        return next((float(mean(row.of("welfare"))) for row in self.rows if row.protocol == protocol), np.nan)

    @property
    def gap(self) -> float:
        return self.welfare_of(TEAM) - self.welfare_of(NONE)

    @property
    def margin(self) -> float:
        return MARGIN * abs(self.gap) / self.conditions.agents

    def share(self, row: Scores) -> float:
        """How far its welfare is on the way from `none` to `team`. NaN unless `team` is ahead."""
        return (self.welfare_of(row.protocol) - self.welfare_of(NONE)) / self.gap if self.gap > 0 else np.nan

    def is_exploitable(self, row: Scores) -> bool | None:
        """None unless the gain's whole interval lies on one side of the margin. One seed has no interval."""
        low, high = interval(row.of("gain"))
        return True if low > self.margin else False if high <= self.margin else None


def read_standings(folder: Path) -> list[Standings]:
    games = []
    for path in folder.glob(f"*/{Conditions.file}"):
        rows = [Scores.read(one.parent) for one in path.parent.glob(f"*/{Scores.file}")]
        games.append(Standings(Conditions.read(path.parent), sorted(rows, key=_place)))
    if not (games := [game for game in games if game.rows]):
        raise BadInput(f"{folder} holds no benchmark; give the --out of `quidpro benchmark`")
    return sorted(games, key=lambda game: (game.conditions.rank, game.conditions.game))


def _place(row: Scores) -> tuple[bool, float, str]:
    return bool(row.absence), -float(np.nan_to_num(mean(row.of("welfare")), nan=-np.inf)), row.protocol
