"""Edits to a text, with offsets carried across them in both directions."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import replace

from abreast.translation import Span, Translation

Edit = tuple[int, int, str]  # the start and end of what is replaced, and its replacement


class Rewrite:
    """Applies edits that are in order and do not overlap. `old_spans` and `new_spans` have one entry per edit."""

    def __init__(self, original: str, edits: Iterable[Edit]) -> None:
        self.original = original
        self.old_spans: list[Span] = []
        self.new_spans: list[Span] = []
        parts: list[str] = []
        copied = length = 0
        for start, end, replacement in edits:
            parts += (original[copied:start], replacement)
            length += start - copied
            self.old_spans.append((start, end))
            self.new_spans.append((length, length + len(replacement)))
            length += len(replacement)
            copied = end
        self.text = "".join(parts) + original[copied:]

    def to_new(self, span: Span) -> Span:
        """Where a span of the original lies in the result. It grows to take in any edit that it cuts."""
        return _carry(span, self.old_spans, self.new_spans)

    def to_old(self, span: Span) -> Span:
        return _carry(span, self.new_spans, self.old_spans)


def edited(translation: Translation, edits: Sequence[Edit]) -> Translation:
    """Its links follow the edits, or go with the text that they remove."""
    if not edits:
        return translation
    rewrite = Rewrite(translation.text, edits)
    moved = (replace(link, target=rewrite.to_new(link.target)) for link in translation.links or ())
    links = translation.links and [link for link in moved if link.target[0] < link.target[1]]
    return replace(translation, text=rewrite.text, links=links)


def _carry(span: Span, here: Sequence[Span], there: Sequence[Span]) -> Span:
    start, end = span
    before = bisect_right(here, start, key=lambda edit: edit[0]) - 1
    if before >= 0:
        start = there[before][0] if start < here[before][1] else there[before][1] + start - here[before][1]
    before = bisect_left(here, end, key=lambda edit: edit[0]) - 1
    if before >= 0:
        end = there[before][1] + max(0, end - here[before][1])
    return start, max(start, end)


def overlapping(spans: Sequence[Span], span: Span) -> range:
    """The indices of those sorted, disjoint `spans` that overlap `span`, or hold it strictly inside if it is empty."""
    first = bisect_right(spans, span[0], key=lambda other: other[1])
    return range(first, bisect_left(spans, span[1], key=lambda other: other[0]))
