"""What our pictures share. They use only shapes and text, to show the same in a notebook, a browser and a README."""

import math
import re
import unicodedata
from html import escape

FONT = 15
MARGIN = 14
PAD = 7
INK, FAINT_INK, EDGE, BLUE = "#1f2328", "#6e7781", "#d0d7de", "#1f63c6"
COLOURS = (BLUE, "#c2570c", "#1a7f45", "#8a4fd0", "#c4305e", "#0e7c8a")

_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def text_width(word: str) -> float:
    """An estimate, since the viewer picks the font."""

    def ems(letter: str) -> float:
        if unicodedata.category(letter) in ("Mn", "Me", "Cf"):
            return 0
        if unicodedata.east_asian_width(letter) in "WF" or letter in "mwMW@%":
            return 1
        return 0.36 if letter in "fijlrtI.,:;!'|()" else 0.74 if letter.isupper() else 0.62

    return FONT * sum(map(ems, word))


def text(word: str, x: float, y: float, anchor: str, colour: str = INK, turn: int = 0) -> str:
    place = f'transform="translate({x:.1f} {y:.1f}) rotate({turn})" y="{FONT * 0.35:.1f}"'
    return f'<text {place} text-anchor="{anchor}" fill="{colour}">{escape(_NOT_IN_XML.sub(" ", word))}</text>'


def document(width: float, height: float, parts: list[str]) -> str:
    width, height = math.ceil(width), math.ceil(height)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" font-size="{FONT}">',
            f'<rect width="{width}" height="{height}" rx="8" fill="#fff"/>',
            *parts,
            "</svg>\n",
        ]
    )
