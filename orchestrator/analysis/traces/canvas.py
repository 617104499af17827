"""Draws the frames of a GIF: a board, or a circle of agents, beside a table of scores.

It uses Pillow, since matplotlib takes several times as long over each frame.
"""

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
Place = complex

INK, FAINT, RULE, PAPER = "#222222", "#8a8a8a", "#dddddd", "#ffffff"
GAIN, LOSS, APPLE, GOLD, WASTE = "#1a7f37", "#cf222e", "#6fbf4a", "#ffe27a", "#b08d62"
TINTS = {GAIN: "#d5f5dc", LOSS: "#ffdcdc", INK: "#fff3c4", FAINT: "#eeeeee"}

# Frames are drawn this many times as large and then shrunk, since Pillow does not smooth shapes.
_OVERSAMPLING = 2
_SIDE, _LONGEST_SIDE = 360, 700
_MARGIN, _TOP, _BOTTOM, _TABLE, _ROW = 20, 62, 34, 220, 22
_FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")


class Marker(NamedTuple):
    """A message on its way. Without a text it is a dot."""

    sender: str
    receiver: str
    text: str
    colour: str
    dropped: bool


class Canvas:
    """Holds a scene, over which each frame draws its own caption and markers."""

    def __init__(self, title: str, roles: Sequence[str], size: tuple[int, int] | None) -> None:
        rows, columns = size or (1, 1)
        cell = min(max(_SIDE // rows, 28), _LONGEST_SIDE // max(rows, columns), 120 if size else _SIDE)
        height = max(rows * cell, _ROW * (min(max(len(roles), 6), 16) + 2))
        self._roles, self._cell, self._field = roles, cell, complex(columns, rows) * cell
        self._radius = min(0.36 * cell, 24) if size else min(26, _SIDE / len(roles))
        self._corner = complex(_MARGIN, _TOP + (height - rows * cell) // 2)
        self._agents_listed = height // _ROW - 2
        whole = (columns * cell + 2 * _MARGIN + _TABLE, _TOP + height + _BOTTOM)
        self._blank = self._draw_over(Image.new("RGB", [side * _OVERSAMPLING for side in whole], PAPER))
        self._text(complex(_MARGIN, 18), title, 13, FAINT, "lm")
        if size:
            for start in (self._corner + 1j * row * cell for row in range(rows + 1)):
                self._line(start, start + self._field.real, RULE, 1)
            for start in (self._corner + column * cell for column in range(columns + 1)):
                self._line(start, start + 1j * self._field.imag, RULE, 1)

    def set_scene(self, board: Board | None, actions: Mapping[str, int]) -> None:
        self._scene, self._places, radius = self._draw_over(self._blank), self._place(board), self._radius
        for item in board["items"] if board else ():
            colour = APPLE if item["owner"] is None else _colour_of(item["owner"])
            centre = self._centre(item["cell"])
            if item["look"] == "coin":
                self._disc(centre, 0.65 * radius, GOLD, colour, 4)
                self._text(centre, str(item["owner"]), round(0.6 * radius), colour)
            elif item["look"] == "waste":
                # It fills the cell, so that it shows under an agent.
                half = 0.45 * complex(self._cell, self._cell)
                self._pen.rectangle(_scaled(centre - half, centre + half), WASTE)
            else:
                self._disc(centre, 0.6 * radius, colour)
        for role, place in self._places.items():
            if not role.isdigit():
                self._pill(place, role, FAINT)
                continue
            frozen = board and int(role) in board["frozen"]
            fill, ink = (PAPER, _colour_of(role)) if frozen else (_colour_of(role), PAPER)
            self._disc(place, radius, fill, ink, 1)
            self._text(place, role, max(round(0.95 * radius), 6), ink)
            if role in actions and not board:
                self._text(place + 1j * (radius + 11), f"action {actions[role]}", 12, INK)

    def add_scores(
        self, deviants: Mapping[str, str], rewards: Mapping[str, float], returns: Mapping[str, float]
    ) -> None:
        rows = [("agent", "reward", "return", FAINT)]
        for agent in list(returns)[: self._agents_listed]:
            reward = f"{rewards[agent]:+.3g}" if rewards.get(agent) else ""
            rows += [
                (f"{agent} {deviants.get(agent, '')}", reward, f"{returns[agent]:.4g}", _colour_of(agent))
            ]
        rows += [("all", "", f"{sum(returns.values()):.4g}", INK)]
        for index, (name, reward, total, colour) in enumerate(rows):
            start = complex(self._field.real + 2 * _MARGIN, _TOP + (index + 0.5) * _ROW)
            self._text(start, name, 13, colour, "lm")
            self._text(start + _TABLE - 80, reward, 13, colour, "rm")
            self._text(start + _TABLE - _MARGIN, total, 13, colour, "rm")

    def frame(
        self, caption: str, markers: Sequence[Marker], progress: float, milliseconds: int
    ) -> Image.Image:
        """The scene with each marker that far along its way. One that is dropped stops halfway."""
        image, places = self._draw_over(self._scene), []
        self._text(complex(_MARGIN, 42), caption, 16, INK, "lm")
        for marker in markers:
            way = self._places[marker.receiver] - self._places[marker.sender]
            heading = way / (abs(way) or 1)
            # Each keeps to its right, so that markers in both directions of a link do not hide each other.
            start = self._places[marker.sender] + 1j * heading * min(10, self._radius / 2)
            places.append(end := start + way * (min(progress, 0.5) if marker.dropped else progress))
            if abs(end - start) > self._radius:
                self._line(
                    start + heading * self._radius, end, RULE if marker.colour == FAINT else marker.colour, 1
                )
        for marker, place in zip(markers, places, strict=True):
            if marker.dropped and progress >= 0.5:
                for slant in (6 + 6j, 6 - 6j):
                    self._line(place - slant, place + slant, LOSS, 3)
            elif marker.text:
                self._pill(place, marker.text, marker.colour)
            else:
                self._disc(place, 3 if marker.colour == FAINT else 4, marker.colour)
        picture = image.reduce(_OVERSAMPLING).quantize(palette=_palette(), dither=Image.Dither.NONE)
        picture.info["duration"] = milliseconds
        return picture

    def _place(self, board: Board | None) -> dict[str, Place]:
        if board is None:
            middle, turn = self._corner + self._field / 2, 2 * math.pi / len(self._roles)
            return {role: middle - cmath.rect(0.38 * _SIDE, i * turn) for i, role in enumerate(self._roles)}
        places, cells = {}, board["agents"]
        for agent, cell in enumerate(cells):
            # Agents that share a cell stand round its centre.
            turn = 2 * math.pi * cells[:agent].count(cell) / cells.count(cell)
            reach = 0.22 * self._cell if cells.count(cell) > 1 else 0
            places[str(agent)] = self._centre(cell) - cmath.rect(reach, turn)
        # Third parties stand below the board.
        for index, role in enumerate(self._roles[len(cells) :]):
            places[role] = self._corner + complex(self._field.real / 2 + 90 * index, self._field.imag + 20)
        return places

    def _centre(self, cell: Sequence[int]) -> Place:
        return self._corner + complex(cell[1] + 0.5, cell[0] + 0.5) * self._cell

    def _draw_over(self, image: Image.Image) -> Image.Image:
        """Returns a copy, on which all that follows is drawn."""
        self._pen = ImageDraw.Draw(copy := image.copy())
        return copy

    def _pill(self, centre: Place, text: str, colour: str) -> None:
        half = complex(_font(12).getlength(text) / _OVERSAMPLING / 2 + 6, 9)
        box = _scaled(centre - half, centre + half)
        self._pen.rounded_rectangle(box, 9 * _OVERSAMPLING, TINTS[colour], colour, _OVERSAMPLING)
        self._text(centre, text, 12, INK)

    def _disc(self, centre: Place, radius: float, fill: str, rim: str | None = None, width: int = 0) -> None:
        half = complex(radius, radius)
        self._pen.ellipse(_scaled(centre - half, centre + half), fill, rim, width * _OVERSAMPLING)

    def _line(self, start: Place, end: Place, colour: str, width: int) -> None:
        self._pen.line(_scaled(start, end), colour, width * _OVERSAMPLING)

    def _text(self, at: Place, text: str, size: int, colour: str, anchor: str = "mm") -> None:
        x, y = _scaled(at)
        self._pen.text((x, y), text, colour, _font(size), anchor)


def _colour_of(agent: int | str) -> str:
    return COLOURS[int(agent) % len(COLOURS)]


def _scaled(*points: Place) -> list[float]:
    return [part * _OVERSAMPLING for point in points for part in (point.real, point.imag)]


@functools.cache
def _palette() -> Image.Image:
    """Every colour in shades towards the paper's. Choosing a palette for each frame takes far longer."""
    inks = np.array([ImageColor.getrgb(colour) for colour in (*COLOURS, INK, GAIN, LOSS, APPLE)])
    plain = [ImageColor.getrgb(colour) for colour in (PAPER, RULE, FAINT, GOLD, WASTE, *TINTS.values())]
    shades = np.linspace(inks, 255, 10, endpoint=False).reshape(-1, 3)
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.concatenate([plain, shades]).astype(np.uint8).tobytes())
    return palette


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(_FONT, size * _OVERSAMPLING)
