"""An alignment as SVG."""

import math
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from ..svg import BLUE, COLOURS, EDGE, FAINT_INK, INK, MARGIN, PAD, document, text, text_width

if TYPE_CHECKING:
    from .result import Alignment

_GAP = 5
_BOX = 28
_DROP = 84  # Between the two lines of words.
_CELL = 22
_SLANT = 55  # Degrees, for column labels that are wider than a cell.


def _colours(links: list[tuple[int, int]]) -> tuple[dict[int, str], dict[int, str]]:
    """For source words and target words. Words that share a partner share a colour."""
    source: dict[int, str] = {}
    target: dict[int, str] = {}
    groups = 0
    for i, j in links:
        colour = source.get(i) or target.get(j)
        if colour is None:
            colour, groups = COLOURS[groups % len(COLOURS)], groups + 1
        source.setdefault(i, colour)
        target.setdefault(j, colour)
    return source, target


def linked_words(alignment: "Alignment") -> str:
    lines = alignment.source_words, alignment.target_words
    widths = [[text_width(word) + 2 * PAD for word in words] for words in lines]
    edges = [list(accumulate((width + _GAP for width in line), initial=0.0)) for line in widths]
    widest = max(line[-1] for line in edges)
    tops = MARGIN, MARGIN + _BOX + _DROP
    colours = _colours(alignment.links)
    centres: tuple[list[float], list[float]] = [], []
    parts = []
    for side, words in enumerate(lines):
        for index, word in enumerate(words):
            left, width = MARGIN + (widest - edges[side][-1]) / 2 + edges[side][index], widths[side][index]
            colour = colours[side].get(index)
            centres[side].append(left + width / 2)
            parts.append(
                f'<rect x="{left:.1f}" y="{tops[side]}" width="{width:.1f}" height="{_BOX}" rx="6" '
                f'fill="{colour or "none"}" fill-opacity="0.1" stroke="{colour or EDGE}"/>'
            )
            parts.append(text(word, left + width / 2, tops[side] + _BOX / 2, "middle", INK if colour else FAINT_INK))
    top, middle, bottom = tops[0] + _BOX, tops[1] - _DROP // 2, tops[1]
    strongest = max([1.0, *alignment.scores])
    for (i, j), score in zip(alignment.links, alignment.scores, strict=True):
        start, end = f"{centres[0][i]:.1f}", f"{centres[1][j]:.1f}"
        parts.append(
            f'<path d="M{start} {top}C{start} {middle} {end} {middle} {end} {bottom}" fill="none" '
            f'stroke="{colours[0][i]}" stroke-width="{0.8 + 1.4 * max(score, 0) / strongest:.1f}"/>'
        )
    return document(widest - _GAP + 2 * MARGIN, tops[1] + _BOX + MARGIN, parts)


def heat_map(alignment: "Alignment") -> str:
    """Source words run down, and links are framed. Without the matrix, only the links are shaded."""
    sources, targets = alignment.source_words, alignment.target_words
    scores = alignment.matrix
    if scores is None:
        scores = np.zeros((len(sources), len(targets)))
        for link, score in zip(alignment.links, alignment.scores, strict=True):
            scores[link] = score
    shades = scores / scores.max(initial=1.0)

    slant, upright = math.radians(_SLANT), all(text_width(word) < _CELL for word in targets)
    left = MARGIN + max(map(text_width, sources), default=0) + PAD
    top = MARGIN + max(map(text_width, targets), default=0) * math.sin(slant) + 2 * PAD
    right, bottom = left + _CELL * len(targets), top + _CELL * len(sources)

    def cell(i: int, j: int, paint: str) -> str:
        return f'<rect x="{left + j * _CELL:.1f}" y="{top + i * _CELL:.1f}" width="{_CELL}" height="{_CELL}" {paint}/>'

    rules = [f"M{left:.1f} {top + i * _CELL:.1f}H{right:.1f}" for i in range(len(sources) + 1)]
    rules += [f"M{left + j * _CELL:.1f} {top:.1f}V{bottom:.1f}" for j in range(len(targets) + 1)]
    parts = [f'<path d="{"".join(rules)}" stroke="{EDGE}" stroke-width="0.6"/>']
    shaded = np.argwhere(shades > 0.02).tolist()
    parts += [cell(i, j, f'fill="{BLUE}" fill-opacity="{shades[i, j]:.2f}"') for i, j in shaded]
    parts += [cell(i, j, f'fill="none" stroke="{INK}" stroke-width="1.4"') for i, j in alignment.links]
    parts += [text(word, left - PAD, top + (i + 0.5) * _CELL, "end") for i, word in enumerate(sources)]
    for j, word in enumerate(targets):
        if upright:
            parts.append(text(word, left + (j + 0.5) * _CELL, top - _CELL / 2, "middle"))
        else:
            parts.append(text(word, left + (j + 0.4) * _CELL, top - PAD, "start", turn=-_SLANT))
    reach = [left + (j + 1) * _CELL + text_width(word) * math.cos(slant) for j, word in enumerate(targets)]
    return document(max([right, *reach]) + MARGIN, bottom + MARGIN, parts)


STYLES = {"links": linked_words, "heatmap": heat_map}
