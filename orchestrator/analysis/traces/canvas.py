"""Draws the frames of a GIF: a board, or a circle of agents, beside a table of scores."""

import cmath
import functools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from env_server.games.board import Board
from orchestrator.analysis.plots.style import COLOURS

# As a complex number, x + yj, in pixels from the top left.
Point = complex

INK, FAINT, RULE, PAPER = "#222222", "#8a8a8a", "#dddddd", "#ffffff"
GAIN, LOSS, APPLE, GOLD = "#1a7f37", "#cf222e", "#6fbf4a", "#ffe27a"
TINTS = {GAIN: "#d5f5dc", LOSS: "#ffdcdc", INK: "#fff3c4", FAINT: "#eeeeee"}

# Frames are drawn this many times as large and then shrunk, since Pillow does not smooth shapes.
_OVERSAMPLING = 2
_SIDE, _LONGEST_SIDE = 360, 700
_MARGIN, _TOP, _BOTTOM, _TABLE, _ROW = 20, 62, 34, 220, 22
_FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")


class Token(NamedTuple):
    """A message on its way. Without a text it is a dot."""

    start: Point
    end: Point
    text: str
    colour: str
    dropped: bool


class Layout:
    """Where things go. It is the same for all frames of an episode."""

    def __init__(self, roles: Sequence[str], size: tuple[int, int] | None) -> None:
        rows, columns = size or (1, 1)
        self.roles = roles
        self.cell = min(max(_SIDE // rows, 28), _LONGEST_SIDE // max(rows, columns), 120 if size else _SIDE)
        self.field = complex(columns, rows) * self.cell
        self.radius = min(0.36 * self.cell, 24) if size else min(26, 360 / len(roles))
        height = max(int(self.field.imag), _ROW * (min(max(len(roles), 6), 16) + 2))
        self.size = (int(self.field.real) + 2 * _MARGIN + _TABLE, _TOP + height + _BOTTOM)
        self.corner = complex(_MARGIN, _TOP + (height - self.field.imag) // 2)
        self.table_rows = height // _ROW - 1

    def centre(self, cell: Sequence[int]) -> Point:
        return self.corner + complex(cell[1] + 0.5, cell[0] + 0.5) * self.cell

    def places(self, board: Board | None) -> dict[str, Point]:
        if board is None:
            middle, turn = self.corner + self.field / 2, 2 * math.pi / len(self.roles)
            return {
                role: middle - cmath.rect(0.38 * _SIDE, index * turn) for index, role in enumerate(self.roles)
            }
        places, cells = {}, board["agents"]
        for agent, cell in enumerate(cells):
            # Agents that share a cell stand round its centre.
            turn = 2 * math.pi * cells[:agent].count(cell) / cells.count(cell)
            places[str(agent)] = self.centre(cell) - cmath.rect(
                0.22 * self.cell * (cells.count(cell) > 1), turn
            )
        # Third parties stand below the board.
        for index, role in enumerate(self.roles[len(cells) :]):
            places[role] = self.corner + complex(self.field.real / 2 + 90 * index, self.field.imag + 20)
        return places


class Canvas:
    def __init__(self, layout: Layout, image: Image.Image | None = None) -> None:
        self._layout = layout
        width, height = layout.size
        self._image = image or Image.new("RGB", (width * _OVERSAMPLING, height * _OVERSAMPLING), PAPER)
        self._pen = ImageDraw.Draw(self._image)

    def copy(self) -> "Canvas":
        return Canvas(self._layout, self._image.copy())

    def picture(self) -> Image.Image:
        return self._image.reduce(_OVERSAMPLING).quantize(palette=_palette(), dither=Image.Dither.NONE)

    def heading(self, title: str) -> None:
        self._text(complex(_MARGIN, 18), title, 13, FAINT, "lm")

    def caption(self, text: str) -> None:
        self._text(complex(_MARGIN, 42), text, 16, INK, "lm")

    def board(self, board: Board) -> None:
        layout, (rows, columns) = self._layout, board["size"]
        for row in range(rows + 1):
            start = layout.corner + 1j * row * layout.cell
            self._line(start, start + layout.field.real, RULE, 1)
        for column in range(columns + 1):
            start = layout.corner + column * layout.cell
            self._line(start, start + 1j * layout.field.imag, RULE, 1)
        for item in board["items"]:
            colour = APPLE if item["owner"] is None else colour_of(str(item["owner"]))
            centre = layout.centre(item["cell"])
            if item["look"] == "coin":
                self._disc(centre, 0.65 * layout.radius, GOLD, colour, 4)
                self._text(centre, str(item["owner"]), round(0.6 * layout.radius), colour)
            else:
                self._disc(centre, 0.6 * layout.radius, colour)

    def roles(self, places: Mapping[str, Point], frozen: Sequence[int], notes: Mapping[str, str]) -> None:
        radius = self._layout.radius
        for role, place in places.items():
            if not role.isdigit():
                self._pill(place, role, FAINT)
                continue
            idle = int(role) in frozen
            self._disc(
                place, radius, PAPER if idle else colour_of(role), colour_of(role) if idle else PAPER, 1
            )
            self._text(place, role, max(round(0.95 * radius), 6), colour_of(role) if idle else PAPER)
            if role in notes:
                self._text(place + 1j * (radius + 11), notes[role], 12, INK)

    def scores(
        self, names: Mapping[str, str], rewards: Mapping[str, float], returns: Mapping[str, float]
    ) -> None:
        left = complex(self._layout.field.real + 2 * _MARGIN, _TOP + _ROW / 2)
        shown = list(names)[: self._layout.table_rows - 1]
        rows = [("agent", "reward", "return", FAINT)]
        rows += [
            (names[a], f"{rewards.get(a, 0):+.3g}" * bool(rewards.get(a)), f"{returns[a]:.4g}", colour_of(a))
            for a in shown
        ]
        rows += [("all", "", f"{sum(returns.values()):.4g}", INK)]
        for index, (name, reward, total, colour) in enumerate(rows):
            start = left + 1j * index * _ROW
            self._text(start, name, 13, colour, "lm")
            self._text(start + _TABLE - 80, reward, 13, colour, "rm")
            self._text(start + _TABLE - _MARGIN, total, 13, colour, "rm")

    def tokens(self, tokens: Sequence[Token], progress: float) -> None:
        """Each token that far along its way. One that is dropped stops halfway."""
        places = []
        for token in tokens:
            way = token.end - token.start
            # Each keeps to its right, so that tokens in both directions of a link do not hide each other.
            aside = 1j * way / (abs(way) or 1) * min(10, self._layout.radius / 2)
            places.append(token.start + aside + way * (min(progress, 0.5) if token.dropped else progress))
            if abs(trail := places[-1] - token.start - aside) > self._layout.radius:
                rim = token.start + aside + trail / abs(trail) * self._layout.radius
                self._line(rim, places[-1], RULE if token.colour == FAINT else token.colour, 1)
        for token, place in zip(tokens, places, strict=True):
            if token.dropped and progress >= 0.5:
                for slant in (6 + 6j, 6 - 6j):
                    self._line(place - slant, place + slant, LOSS, 3)
            elif token.text:
                self._pill(place, token.text, token.colour)
            else:
                self._disc(place, 3 if token.colour == FAINT else 4, token.colour)

    def _pill(self, centre: Point, text: str, colour: str) -> None:
        half = complex(_font(12).getlength(text) / _OVERSAMPLING / 2 + 6, 9)
        box = _scaled(centre - half, centre + half)
        self._pen.rounded_rectangle(box, 9 * _OVERSAMPLING, TINTS[colour], colour, _OVERSAMPLING)
        self._text(centre, text, 12, INK)

    def _disc(self, centre: Point, radius: float, fill: str, rim: str | None = None, width: int = 0) -> None:
        half = complex(radius, radius)
        self._pen.ellipse(_scaled(centre - half, centre + half), fill, rim, width * _OVERSAMPLING)

    def _line(self, start: Point, end: Point, colour: str, width: int) -> None:
        self._pen.line(_scaled(start, end), colour, width * _OVERSAMPLING)

    def _text(self, at: Point, text: str, size: int, colour: str, anchor: str = "mm") -> None:
        x, y = _scaled(at)
        self._pen.text((x, y), text, colour, _font(size), anchor)


def colour_of(agent: str) -> str:
    return COLOURS[int(agent) % len(COLOURS)]


def _scaled(*points: Point) -> list[float]:
    return [part * _OVERSAMPLING for point in points for part in (point.real, point.imag)]


@functools.cache
def _palette() -> Image.Image:
    """Every colour in shades towards the paper's. Choosing a palette for each frame takes far longer."""
    inks = np.array([ImageColor.getrgb(colour) for colour in (*COLOURS, INK, GAIN, LOSS, APPLE)])
    plain = [ImageColor.getrgb(colour) for colour in (PAPER, RULE, FAINT, GOLD, *TINTS.values())]
    shades = np.linspace(inks, 255, 10, endpoint=False).reshape(-1, 3)
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.concatenate([plain, shades]).astype(np.uint8).tobytes())
    return palette


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    # Pillow takes no Path before 10.2.
    return ImageFont.truetype(str(_FONT), size * _OVERSAMPLING)
