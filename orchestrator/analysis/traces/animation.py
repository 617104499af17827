"""A GIF of an episode, with the messages passing between the agents."""

import io
import itertools
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from env_server.games.board import Board
from orchestrator.analysis.traces.canvas import FAINT, GAIN, INK, LOSS, Canvas, Layout, Point, Token
from orchestrator.analysis.traces.episode import Episode, Line, brief
from orchestrator.storage.files import natural_order, write_atomically
from quidpro.errors import BadInput
from quidpro.exchange.faults import DELIVERED
from quidpro.exchange.trace import BOARD, NEGOTIATE, SHAPE, START
from quidpro.plan import ENV

# Pillow holds every frame until the file is written.
MAX_STEPS = 300

# How far along a round's tokens are in each of its frames, and for how many milliseconds.
_FLIGHT = ((0.3, 90), (0.5, 90), (0.7, 320))
_STEP_MS, _END_MS = 300, 2000
# With more tokens in a round, their values would hide each other.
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
    third_parties = {line["sender"] for line in lines} | {line["receiver"] for line in lines}
    third_parties -= {None, ENV, *episode.agents}
    layout = Layout(
        [*episode.agents, *sorted(third_parties, key=natural_order)], boards[0]["size"] if boards else None
    )
    blank = Canvas(layout)
    blank.heading(episode.title)
    names = {agent: f"{agent} {episode.deviants.get(agent, '')}" for agent in episode.agents}
    returns = dict.fromkeys(episode.agents, 0.0)

    def scene(board: Board | None, rewards: dict[str, float], actions: dict[str, int]) -> Canvas:
        canvas = blank.copy()
        if board:
            canvas.board(board)
        notes = {} if board else {agent: f"action {action}" for agent, action in actions.items()}
        canvas.roles(layout.places(board), board["frozen"] if board else (), notes)
        canvas.scores(names, rewards, returns)
        return canvas

    for step in range(chosen[-1] + 1):
        shown, rewards = step in chosen, episode.rewards(step)
        before, after = boards.get(step), boards.get(step + 1)
        if shown and (rounds := _rounds(episode.steps[step], NEGOTIATE)):
            yield from _flights(scene(before, {}, {}), layout.places(before), step, rounds)
        for agent, reward in rewards.items():
            returns[agent] += reward
        if shown:
            canvas = scene(after, rewards, episode.actions(step))
            rounds = _rounds(episode.steps[step], SHAPE)
            routine = [line for lines in rounds for line in lines if line["kind"] in episode.background_kinds]
            rounds = [lines for lines in rounds if lines[0]["kind"] not in episode.background_kinds]
            caption = f"step {step}: {routine[0]['kind']}" if routine else f"step {step}"
            dots = [token._replace(text="", colour=FAINT) for token in _tokens(routine, layout.places(after))]
            yield _frame(canvas, caption, dots, 0.6, _STEP_MS)
            yield from _flights(canvas, layout.places(after), step, rounds)
    yield _frame(canvas, f"after step {chosen[-1]}", [], 0, _END_MS)


def _rounds(lines: list[Line], phase: str) -> list[list[Line]]:
    talk = (line for line in lines if line["phase"] == phase)
    return [
        list(messages) for _, messages in itertools.groupby(talk, lambda line: (line["round"], line["kind"]))
    ]


def _flights(
    canvas: Canvas, places: dict[str, Point], step: int, rounds: list[list[Line]]
) -> Iterator[Image.Image]:
    for messages in rounds:
        caption, tokens = f"step {step}: {messages[0]['kind']}", _tokens(messages, places)
        for progress, milliseconds in _FLIGHT:
            yield _frame(canvas, caption, tokens, progress, milliseconds)


def _tokens(messages: list[Line], places: dict[str, Point]) -> list[Token]:
    return [
        Token(
            places[line["sender"]],
            places[line["receiver"]],
            brief(line["value"]) if len(messages) <= _MOST_LABELLED else "",
            _colour(line["value"]),
            line["fate"] != DELIVERED,
        )
        for line in messages
    ]


def _colour(value: object) -> str:
    if isinstance(value, bool):
        return GAIN if value else LOSS
    return (GAIN if value >= 0 else LOSS) if isinstance(value, float) else INK


def _frame(
    scene: Canvas, caption: str, tokens: list[Token], progress: float, milliseconds: int
) -> Image.Image:
    canvas = scene.copy()
    canvas.caption(caption)
    canvas.tokens(tokens, progress)
    picture = canvas.picture()
    picture.info["duration"] = milliseconds
    return picture
