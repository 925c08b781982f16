"""An alignment as SVG. It uses only shapes and text, so it shows the same in a notebook, a browser and a README."""

import math
import re
import unicodedata
from html import escape
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from .result import Alignment

_FONT = 15
_MARGIN = 14
_PAD = 7  # Inside a word's box.
_GAP = 5
_BOX = 28
_DROP = 84  # Between the two lines of words.
_CELL = 22
_SLANT = 55  # Degrees, for column labels that are wider than a cell.
_INK, _FAINT_INK, _EDGE, _BLUE = "#1f2328", "#6e7781", "#d0d7de", "#1f63c6"
_COLOURS = (_BLUE, "#c2570c", "#1a7f45", "#8a4fd0", "#c4305e", "#0e7c8a")

_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def _width(word: str) -> float:
    """An estimate, since the viewer picks the font."""

    def ems(letter: str) -> float:
        if unicodedata.category(letter) in ("Mn", "Me", "Cf"):
            return 0
        if unicodedata.east_asian_width(letter) in "WF" or letter in "mwMW@%":
            return 1
        return 0.36 if letter in "fijlrtI.,:;!'|()" else 0.74 if letter.isupper() else 0.62

    return _FONT * sum(map(ems, word))


def _text(word: str, x: float, y: float, anchor: str, colour: str = _INK, turn: int = 0) -> str:
    place = f'transform="translate({x:.1f} {y:.1f}) rotate({turn})" y="{_FONT * 0.35:.1f}"'
    return f'<text {place} text-anchor="{anchor}" fill="{colour}">{escape(_NOT_IN_XML.sub(" ", word))}</text>'


def _document(width: float, height: float, parts: list[str]) -> str:
    width, height = math.ceil(width), math.ceil(height)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" font-size="{_FONT}">',
            f'<rect width="{width}" height="{height}" rx="8" fill="#fff"/>',
            *parts,
            "</svg>\n",
        ]
    )


def _colours(links: list[tuple[int, int]]) -> tuple[dict[int, str], dict[int, str]]:
    """For source words and target words. Words that share a partner share a colour."""
    source: dict[int, str] = {}
    target: dict[int, str] = {}
    groups = 0
    for i, j in links:
        colour = source.get(i) or target.get(j)
        if colour is None:
            colour, groups = _COLOURS[groups % len(_COLOURS)], groups + 1
        source.setdefault(i, colour)
        target.setdefault(j, colour)
    return source, target


def linked_words(alignment: "Alignment") -> str:
    lines = alignment.source_words, alignment.target_words
    widths = [[_width(word) + 2 * _PAD for word in words] for words in lines]
    edges = [list(accumulate((width + _GAP for width in line), initial=0.0)) for line in widths]
    widest = max(line[-1] for line in edges)
    tops = _MARGIN, _MARGIN + _BOX + _DROP
    colours = _colours(alignment.links)
    centres: tuple[list[float], list[float]] = [], []
    parts = []
    for side, words in enumerate(lines):
        for index, word in enumerate(words):
            left, width = _MARGIN + (widest - edges[side][-1]) / 2 + edges[side][index], widths[side][index]
            colour = colours[side].get(index)
            centres[side].append(left + width / 2)
            parts.append(
                f'<rect x="{left:.1f}" y="{tops[side]}" width="{width:.1f}" height="{_BOX}" rx="6" '
                f'fill="{colour or "none"}" fill-opacity="0.1" stroke="{colour or _EDGE}"/>'
            )
            parts.append(_text(word, left + width / 2, tops[side] + _BOX / 2, "middle", _INK if colour else _FAINT_INK))
    top, middle, bottom = tops[0] + _BOX, tops[1] - _DROP // 2, tops[1]
    strongest = max([1.0, *alignment.scores])
    for (i, j), score in zip(alignment.links, alignment.scores, strict=True):
        start, end = f"{centres[0][i]:.1f}", f"{centres[1][j]:.1f}"
        parts.append(
            f'<path d="M{start} {top}C{start} {middle} {end} {middle} {end} {bottom}" fill="none" '
            f'stroke="{colours[0][i]}" stroke-width="{0.8 + 1.4 * max(score, 0) / strongest:.1f}"/>'
        )
    return _document(widest - _GAP + 2 * _MARGIN, tops[1] + _BOX + _MARGIN, parts)


def heat_map(alignment: "Alignment") -> str:
    """Source words run down, and links are framed. Without the matrix, only the links are shaded."""
    sources, targets = alignment.source_words, alignment.target_words
    scores = alignment.matrix
    if scores is None:
        scores = np.zeros((len(sources), len(targets)))
        for link, score in zip(alignment.links, alignment.scores, strict=True):
            scores[link] = score
    shades = scores / scores.max(initial=1.0)

    slant, upright = math.radians(_SLANT), all(_width(word) < _CELL for word in targets)
    left = _MARGIN + max(map(_width, sources), default=0) + _PAD
    top = _MARGIN + max(map(_width, targets), default=0) * math.sin(slant) + 2 * _PAD
    right, bottom = left + _CELL * len(targets), top + _CELL * len(sources)

    def cell(i: int, j: int, paint: str) -> str:
        return f'<rect x="{left + j * _CELL:.1f}" y="{top + i * _CELL:.1f}" width="{_CELL}" height="{_CELL}" {paint}/>'

    rules = [f"M{left:.1f} {top + i * _CELL:.1f}H{right:.1f}" for i in range(len(sources) + 1)]
    rules += [f"M{left + j * _CELL:.1f} {top:.1f}V{bottom:.1f}" for j in range(len(targets) + 1)]
    parts = [f'<path d="{"".join(rules)}" stroke="{_EDGE}" stroke-width="0.6"/>']
    parts += [cell(i, j, f'fill="{_BLUE}" fill-opacity="{shades[i, j]:.2f}"') for i, j in np.argwhere(shades > 0.02)]
    parts += [cell(i, j, f'fill="none" stroke="{_INK}" stroke-width="1.4"') for i, j in alignment.links]
    parts += [_text(word, left - _PAD, top + (i + 0.5) * _CELL, "end") for i, word in enumerate(sources)]
    for j, word in enumerate(targets):
        if upright:
            parts.append(_text(word, left + (j + 0.5) * _CELL, top - _CELL / 2, "middle"))
        else:
            parts.append(_text(word, left + (j + 0.4) * _CELL, top - _PAD, "start", turn=-_SLANT))
    reach = [left + (j + 1) * _CELL + _width(word) * math.cos(slant) for j, word in enumerate(targets)]
    return _document(max([right, *reach]) + _MARGIN, bottom + _MARGIN, parts)


STYLES = {"links": linked_words, "heatmap": heat_map}
