"""One aligned pair."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from abreast.translation import Link, Span

from .links import WordLink, check_choice
from .pharaoh import format_links


@dataclass
class Alignment:
    """`links` holds `(i, j)` for `source_words[i]` and `target_words[j]`, and `scores` holds each link's score.

    Offsets slice `source` and `target`, which are the caller's strings, or the caller's words joined by spaces.
    `matrix` scores every pair, `[source words, target words]`. It is there with `output="soft"`.
    """

    source: str
    target: str
    source_words: list[str]
    target_words: list[str]
    source_offsets: list[Span] = field(repr=False)
    target_offsets: list[Span] = field(repr=False)
    links: list[WordLink]
    scores: list[float]
    matrix: np.ndarray | None = field(default=None, repr=False, compare=False)

    def spans(self) -> list[Link]:
        """The links as character offsets."""
        return [
            Link(self.source_offsets[i], self.target_offsets[j], score)
            for (i, j), score in zip(self.links, self.scores, strict=True)
        ]

    def to_pharaoh(self) -> str:
        return format_links(self.links)

    def to_dict(self) -> dict[str, Any]:
        """For JSON. "alignment" is as the translation pipeline gives it."""
        result = {name: getattr(self, name) for name in ("source", "target", "source_words", "target_words")}
        result["links"] = [list(link) for link in self.links]
        result["alignment"] = [
            {"source": list(link.source), "target": list(link.target), "score": link.score} for link in self.spans()
        ]
        if self.matrix is not None:
            result["matrix"] = self.matrix.astype(float).round(4).tolist()
        return result

    def to_svg(self, style: str = "links") -> str:
        """A picture: "links" joins two lines of words, and "heatmap" shades a grid."""
        from .picture import STYLES

        check_choice("style", style, STYLES)
        return STYLES[style](self)

    def save_svg(self, path: str | Path, style: str = "links") -> None:
        Path(path).write_text(self.to_svg(style), encoding="utf-8")

    def _repr_svg_(self) -> str:
        return self.to_svg("links" if self.matrix is None else "heatmap")
