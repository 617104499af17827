"""A GIF of an episode, with the messages passing between the agents."""

import io
import itertools
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from orchestrator.analysis.traces.canvas import FAINT, GAIN, INK, LOSS, Canvas, Marker
from orchestrator.analysis.traces.episode import Episode, Line, brief
from orchestrator.storage.files import write_atomically
from quidpro.errors import BadInput
from quidpro.exchange.faults import DELIVERED
from quidpro.exchange.trace import BOARD, NEGOTIATE, SHAPE, START

# Pillow holds every frame until the file is written.
MAX_STEPS = 300

# How far along a round's markers are in each of its frames, and for how many milliseconds.
_FLIGHT = ((0.3, 90), (0.5, 90), (0.7, 320))
_STEP_MS, _END_MS = 300, 2000
# With more markers in a round, their values would hide each other.
_MOST_LABELLED = 12


def write_gif(episode: Episode, path: Path, steps: str = "all") -> None:
    """Draws the first `MAX_STEPS` of the chosen steps."""
    frames = _frames(episode, episode.chosen(steps)[:MAX_STEPS])
    content = io.BytesIO()
    next(frames).save(content, "GIF", save_all=True, append_images=frames, loop=0, optimize=False)
    try:
        write_atomically(path, content.getvalue())
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None


def _frames(episode: Episode, chosen: list[int]) -> Iterator[Image.Image]:
    lines = [line for lines in episode.steps.values() for line in lines]
    boards = {
        line["step"] + (line["phase"] != START): line["value"] for line in lines if line["kind"] == BOARD
    }
    canvas = Canvas(episode.title, episode.roles(lines), boards[0]["size"] if boards else None)
    returns = dict.fromkeys(episode.agents, 0.0)
    for step in range(chosen[-1] + 1):
        shown, rewards = step in chosen, episode.rewards(step)
        if shown and (rounds := _rounds(episode.steps[step], NEGOTIATE)):
            canvas.set_scene(boards.get(step), {})
            canvas.add_scores(episode.deviants, {}, returns)
            yield from _flights(canvas, step, rounds)
        for agent, reward in rewards.items():
            returns[agent] += reward
        if shown:
            canvas.set_scene(boards.get(step + 1), episode.actions(step))
            canvas.add_scores(episode.deviants, rewards, returns)
            rounds = _rounds(episode.steps[step], SHAPE)
            routine = [line for lines in rounds for line in lines if line["kind"] in episode.background_kinds]
            rounds = [lines for lines in rounds if lines[0]["kind"] not in episode.background_kinds]
            caption = f"step {step}: {routine[0]['kind']}" if routine else f"step {step}"
            dots = [_marker(line, labelled=False)._replace(colour=FAINT) for line in routine]
            yield canvas.frame(caption, dots, 0.6, _STEP_MS)
            yield from _flights(canvas, step, rounds)
    yield canvas.frame(f"after step {chosen[-1]}", [], 0, _END_MS)


def _rounds(lines: list[Line], phase: str) -> list[list[Line]]:
    talk = (line for line in lines if line["phase"] == phase)
    return [list(group) for _, group in itertools.groupby(talk, lambda line: (line["round"], line["kind"]))]


def _flights(canvas: Canvas, step: int, rounds: list[list[Line]]) -> Iterator[Image.Image]:
    for messages in rounds:
        markers = [_marker(line, labelled=len(messages) <= _MOST_LABELLED) for line in messages]
        for progress, milliseconds in _FLIGHT:
            yield canvas.frame(f"step {step}: {messages[0]['kind']}", markers, progress, milliseconds)


def _marker(line: Line, labelled: bool) -> Marker:
    value, colour = line["value"], INK
    if isinstance(value, bool | float):
        colour = LOSS if value is False or value < 0 else GAIN
    return Marker(
        line["sender"], line["receiver"], brief(value) * labelled, colour, line["fate"] != DELIVERED
    )
