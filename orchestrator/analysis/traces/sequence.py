"""A sequence diagram in text: a lifeline for each role, and a row for each message."""

from collections.abc import Iterator, Mapping

from orchestrator.analysis.traces.episode import Episode, Line, brief
from quidpro.exchange.faults import DELIVERED
from quidpro.exchange.trace import BOARD, OUTCOME
from quidpro.plan import ENV

# The lifelines take about this many columns, unless there are too many for it.
_WIDTH = 48
_NARROWEST, _WIDEST = 4, 12


def sequence_diagram(episode: Episode, steps: str, with_env: bool) -> str:
    """Without the server's messages, a row of actions and one of rewards stand for them."""
    chosen = episode.chosen(steps)
    finish = episode.finish if max(episode.steps) in chosen else []
    lines = [line for step in chosen for line in episode.steps[step]] + finish
    lanes = _Lanes([ENV] * with_env + episode.roles(lines))
    rows = [episode.title, *(f"agent {agent} is {name}" for agent, name in episode.deviants.items()), ""]
    for step in chosen:
        rows += [lanes.heading(f"step {step}"), *_step_rows(episode, step, lanes), ""]
    if finish:
        rows += [lanes.heading("end of the epoch"), *map(lanes.arrow, finish)]
    return "\n".join(rows).rstrip()


def _step_rows(episode: Episode, step: int, lanes: _Lanes) -> Iterator[str]:
    summarised = False
    for line in episode.steps[step]:
        if line["kind"] == BOARD:
            continue
        if ENV in lanes.roles or ENV not in (line["sender"], line["receiver"]):
            yield lanes.arrow(line)
        elif line["phase"] == OUTCOME and not summarised:
            summarised = True
            yield lanes.labels(episode.actions(step), "action")
            yield lanes.labels(episode.rewards(step), "reward", ".3g")


class _Lanes:
    def __init__(self, roles: list[str]) -> None:
        self.roles = roles
        self._gap = min(max(_WIDTH // len(roles), _NARROWEST), _WIDEST)
        self._margin = max(len(roles[-1]), 6) + 2

    def heading(self, text: str) -> str:
        return self.labels({role: role for role in self.roles}, f"== {text} ==")

    def labels(self, by_role: Mapping[str, object], remark: str, spec: str = "") -> str:
        *first, last = (format(by_role[role], spec) if role in by_role else "|" for role in self.roles)
        return "".join(f"{label} ".ljust(self._gap) for label in first) + last.ljust(self._margin) + remark

    def arrow(self, line: Line) -> str:
        start, end = (self.roles.index(line[role]) * self._gap for role in ("sender", "receiver"))
        row = list(self.labels({}, ""))
        arrived = line["fate"] == DELIVERED
        row[min(start, end) : max(start, end)] = ("-" if arrived else ".") * abs(end - start)
        row[start], row[end] = "o", "|"
        row[end - 1 if start < end else end + 1] = "x" if not arrived else ">" if start < end else "<"
        # A frame to or from the server names its own parts.
        kind = "" if ENV in (line["sender"], line["receiver"]) else f"{line['kind']} "
        remarks = [f"{line['delay_ms']:g} ms"] if "delay_ms" in line else []
        remarks += [] if arrived else [line["fate"]]
        return f"{''.join(row)}{kind}{brief(line['value'])}" + f" ({', '.join(remarks)})" * bool(remarks)
