"""What a paper consists of, for the purpose of checking it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.config.sources import Flat


@dataclass(frozen=True, eq=False)
class Experiment:
    label: str
    settings: Flat
    # Whether it only counts traffic for a few steps. Then its settings are complete, whatever the profile.
    short: bool = False


@dataclass(frozen=True)
class Finding:
    holds: bool
    measured: str
    # Whether a lead is missing only because both sides have reached the best possible.
    tie: bool = False

    @property
    def verdict(self) -> str:
        return "holds" if self.holds else "tie" if self.tie else "fails"

    def __and__(self, other: Finding) -> Finding:
        verdicts = {self.verdict, other.verdict}
        tie = "tie" in verdicts and "fails" not in verdicts
        return Finding(self.holds and other.holds, f"{self.measured}; {other.measured}", tie)


@dataclass(frozen=True)
class Claim:
    statement: str
    # The rule of `judge`, in words.
    test: str
    # Takes a series for each experiment.
    judge: Callable[..., Finding]
    experiments: Sequence[Experiment]
    # What a reader must know to judge the verdict fairly.
    note: str = ""

    @property
    def short(self) -> bool:
        return all(one.short for one in self.experiments)


@dataclass(frozen=True)
class Paper:
    title: str
    # Of every experiment, and of every one under `--quick`. A key is left out where it does not apply.
    settings: Flat
    quick: Flat
    # The experiments that are drawn together, by their heading.
    sections: Mapping[str, Sequence[Experiment]]
    claims: Sequence[Claim]
    # The panels of the plot that opens the report: a section's heading, and the figure to draw of it.
    headline: Sequence[tuple[str, str]]
    # The label that the tables measure improvement against; by default each section's first.
    baseline: str | None = None
    # Other ways to read the paper, each with the experiments that it replaces.
    readings: Mapping[str, Mapping[Experiment, Experiment]] = field(default_factory=dict)
    # The experiments whose learnt policies are drawn.
    policies: Sequence[Experiment] = ()
    # Figures that the claims need, beyond those of a report.
    figures: Sequence[str] = ()
