"""Draws each row's ratio to the fastest peer as an SVG chart, one strip for each group."""

import math
import statistics
from html import escape

from report import GOALS, Row

LEFT, WIDTH, TOP, STRIP = 290, 560, 56, 34
LOWEST, HIGHEST = -3, 5  # The axis is logarithmic, between these powers of two.
WIN, LOSS, INK, GRID = "#2a78d6", "#d6552a", "#222", "#ddd"


def across(ratio: float) -> float:
    power = min(max(math.log2(ratio), LOWEST), HIGHEST)
    return round(LEFT + WIDTH * (power - LOWEST) / (HIGHEST - LOWEST), 1)


def text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{INK}">{escape(words)}</text>'


def upright(x: float, top: float, bottom: float, colour: str, width: int = 1) -> str:
    return f'<path d="M{x} {top}V{bottom}" stroke="{colour}" stroke-width="{width}"/>'


def strip(title: str, ratios: dict[str, float], middle: float) -> list[str]:
    marks = [text(LEFT - 14, middle + 4, title, "end")]
    for number, (name, ratio) in enumerate(ratios.items()):
        marks.append(
            f'<circle cx="{across(ratio)}" cy="{middle + number * 7 % 17 - 8}" r="3.5" '
            f'fill="{WIN if ratio >= 1 else LOSS}" fill-opacity="0.6">'
            f"<title>{escape(name)}: {ratio:.2f}×</title></circle>"
        )
    mean = statistics.geometric_mean(ratios.values())
    marks.append(upright(across(mean), middle - 13, middle + 13, INK, 3))
    return [*marks, text(LEFT + WIDTH + 16, middle + 4, f"{mean:.2f}×", "start")]


def chart(rows: list[Row]) -> str:
    groups = {
        title: ratios
        for group, (title, _, _) in GOALS.items()
        if (ratios := {r.name: ratio for r in rows if r.group == group and (ratio := r.ratio())})
    }
    width, bottom = LEFT + WIDTH + 70, TOP + STRIP * len(groups)
    caption = "nd's speed over the fastest peer's. A dot is a row; a bar is the geometric mean."
    marks = ['<rect width="100%" height="100%" fill="white"/>', text(width / 2, 22, caption)]
    for power in range(LOWEST, HIGHEST + 1):
        x = across(2**power)
        marks += [upright(x, TOP, bottom, GRID if power else INK), text(x, TOP - 8, f"{2**power}×")]
    for number, (title, ratios) in enumerate(groups.items()):
        marks += strip(title, ratios, TOP + STRIP * (number + 0.5))
    size = f'width="{width}" height="{bottom + 14}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([opening, *marks, "</svg>\n"])
