"""Drawing for the report. All text goes through `text`, which keeps it text."""

import html
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from anrad.model_format.arrays import Array
from anrad.model_format.errors import printable

WIDTH = 1000


def text(words: object) -> str:
    return html.escape(printable(str(words)))


def short(words: str, most: int) -> str:
    return words if len(words) <= most else words[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"


def svg(name: str, height: float, parts: Iterable[str], width: float = WIDTH) -> str:
    box = f'viewBox="0 0 {width:.0f} {height:.0f}" style="max-width:{width:.0f}px"'
    return f'<svg role="img" aria-label="{text(name)}" {box}>{"".join(parts)}</svg>'


def label(x: float, y: float, words: str, anchor: str = "start", most: int = 200) -> str:
    title = f"<title>{text(words)}</title>" if len(words) > most else ""
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f"<text {place}>{text(short(words, most))}{title}</text>"


class Axes(NamedTuple):
    """A box on the page, and the data's range in it."""

    left: float
    top: float
    width: float
    height: float
    x: tuple[float, float] = 0, 1
    y: tuple[float, float] = 0, 1

    def across(self, x: Array | float) -> Array:
        share = (np.asarray(x) - self.x[0]) / (self.x[1] - self.x[0] or 1)
        return np.asarray(self.left + self.width * share)

    def up(self, y: Array | float) -> Array:
        share = (np.asarray(y) - self.y[0]) / (self.y[1] - self.y[0] or 1)
        return np.asarray(self.top + self.height * (1 - share))

    def line(self, kind: str, x: Array | Sequence[float], y: Array | Sequence[float]) -> str:
        points = "L".join(self._points(x, y))
        return f'<path class="{kind}" d="M{points}"/>' if points else ""

    def area(self, kind: str, x: Array, low: Array, high: Array) -> str:
        return self.line(kind, np.append(x, x[::-1]), np.append(low, high[::-1]))

    def dots(self, kind: str, x: Array | Sequence[float], y: Array | Sequence[float]) -> str:
        spots = "".join(f"M{point}h0" for point in dict.fromkeys(self._points(x, y)))
        return f'<path class="dots {kind}" d="{spots}"/>' if spots else ""

    def grid(self, xs: Iterable[tuple[float, str]], ys: Iterable[tuple[float, str]]) -> str:
        parts = []
        for y, words in ys:
            parts.append(self.line("grid", self.x, [y, y]))
            parts.append(label(self.left - 8, float(self.up(y)) + 4, words, "end"))
        for x, words in xs:
            anchor = "start" if x == self.x[0] else "end" if x == self.x[1] else "middle"
            parts.append(label(float(self.across(x)), self.top + self.height + 18, words, anchor))
        return "".join(parts)

    def _points(self, x: Array | Sequence[float], y: Array | Sequence[float]) -> list[str]:
        points = np.column_stack([self.across(np.asarray(x)), self.up(np.asarray(y))])
        return [f"{a:.1f} {b:.1f}" for a, b in points[np.isfinite(points).all(axis=1)].tolist()]
