"""The two analyses of Wang et al. (AAAI 2020) as SVG: what each transformation scores, and what it does to states."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..svg import BLUE, COLOURS, EDGE, FAINT_INK, FONT, INK, MARGIN, PAD, document, text, text_width

_ROW = 32
_PANEL = 320


def bleu_grid(scores: Mapping[str, Mapping[str, float]]) -> str:
    """`scores` has, for each path through the model, its BLEU on each domain's text. A column's best is framed."""
    domains = [*next(iter(scores.values()))]
    left, top = MARGIN + max(map(text_width, [*scores, "Path"])) + 2 * PAD, MARGIN + 2 * _ROW
    width = max(map(text_width, [*domains, "100.0"])) + 3 * PAD
    parts = [
        text("BLEU on the text of", left + width * len(domains) / 2, MARGIN + _ROW / 2, "middle", FAINT_INK),
        text("Path", left - PAD, top - _ROW / 2, "end", FAINT_INK),
        *(text(path, left - PAD, top + (row + 0.5) * _ROW, "end") for row, path in enumerate(scores)),
    ]
    best = []
    for column, domain in enumerate(domains):
        x, own = left + column * width, [figures[domain] for figures in scores.values()]
        parts.append(text(domain, x + width / 2, top - _ROW / 2, "middle"))
        for row, score in enumerate(own):
            box = f'<rect x="{x:.1f}" y="{top + row * _ROW}" width="{width:.1f}" height="{_ROW}"'
            shade = 0.45 * (score - min(own)) / (max(own) - min(own) or 1)
            parts.append(f'{box} fill="{BLUE}" fill-opacity="{shade:.2f}" stroke="{EDGE}"/>')
            parts.append(text(f"{score:.1f}", x + width / 2, top + (row + 0.5) * _ROW, "middle"))
            best += [f'{box} fill="none" stroke="{INK}" stroke-width="1.6"/>'] * (score == max(own))
    right = max(left + width * len(domains), left + width * len(domains) / 2 + text_width("BLEU on the text of") / 2)
    return document(right + MARGIN, top + _ROW * len(scores) + MARGIN, parts + best)


def _flattened(vectors: np.ndarray) -> np.ndarray:
    """The first two principal components, scaled to lie between 0 and 1."""
    centred = vectors - vectors.mean(0)
    components = centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    return (components - components.min(0)) / np.maximum(np.ptp(components, axis=0), 1e-12)


def state_maps(before: np.ndarray, after: np.ndarray, domains: Sequence[str]) -> str:
    """Each sentence's mean state, [sentences, width], as a dot in its domain's colour."""
    colours = {name: COLOURS[index % len(COLOURS)] for index, name in enumerate(dict.fromkeys(domains))}
    top, parts = MARGIN + _ROW, []
    order = np.random.default_rng(0).permutation(len(domains))  # So that no domain hides the others.
    for panel, (title, vectors) in enumerate((("Before the transformation", before), ("After it", after))):
        left = MARGIN + panel * (_PANEL + MARGIN)
        parts.append(text(title, left + _PANEL / 2, MARGIN + FONT / 2, "middle"))
        parts.append(f'<rect x="{left}" y="{top}" width="{_PANEL}" height="{_PANEL}" fill="none" stroke="{EDGE}"/>')
        places = (left + PAD, top + PAD) + _flattened(vectors) * (_PANEL - 2 * PAD)
        for row in order.tolist():
            (x, y), colour = places[row], colours[domains[row]]
            parts.append(f'<circle cx="{x:.0f}" cy="{y:.0f}" r="2.5" fill="{colour}" fill-opacity="0.6"/>')
    left = 2 * (_PANEL + MARGIN) + MARGIN
    for row, (name, colour) in enumerate(colours.items()):
        parts.append(text(name, left, top + (row + 0.5) * _ROW, "start", colour))
    height = top + max(_PANEL, _ROW * len(colours)) + MARGIN
    return document(left + max(map(text_width, colours)) + MARGIN, height, parts)
