"""Carries spans and points from a text to its translation, along word links."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from abreast.tokenization.protected import FIRST_WORD_OBJECT
from abreast.tokenization.rewriting import Rewrite, overlapping
from abreast.tokenization.words import find_words
from abreast.translation import Link, Span

_UNLINKED_COST = 0.01  # an unlinked word joins a span only if it lies between linked ones
_ELEMENT_WEIGHT = 100  # an image or a piece of code stays in the element that held it, whatever the words do
_CLOSING_MARKS = " .!?…。！？"


@dataclass(eq=False)
class Region:
    """A span of the source with the spans nested in it. An empty one is a point."""

    source: Span
    children: list[Region] = field(default_factory=list)
    target: Span = (0, 0)
    follows_word: bool = True  # for a point: whether it belongs to the word before it or the one after


def diagonal_links(source: str, target: str) -> list[Link]:
    """Links by position alone, for a model that gives none."""
    sources, targets = find_words(source), find_words(target)
    count = max(len(sources), len(targets)) if sources and targets else 0
    return [Link(sources[i * len(sources) // count], targets[i * len(targets) // count], 0.01) for i in range(count)]


class Projector:
    """Projects from `rewrite.original` to `rewrite.text`. Each edit is a sentence; the rest was copied."""

    def __init__(self, rewrite: Rewrite, links: Iterable[Link]) -> None:
        self._rewrite = rewrite
        self._source, self._target = rewrite.original, rewrite.text
        self._links = sorted(links, key=lambda link: link.source)
        self._link_starts = [link.source[0] for link in self._links]
        self._words = find_words(self._target)
        self._links_of_word: dict[int, list[Link]] = defaultdict(list)
        for link in self._links:
            for index in overlapping(self._words, link.target):
                self._links_of_word[index].append(link)

    def place(self, regions: list[Region]) -> None:
        """Sets every `target`, so that children lie inside their parent and siblings do not overlap."""
        pending = [(regions, (0, len(self._target)))]
        while pending:
            siblings, bounds = pending.pop()
            self._place_siblings(siblings, bounds)
            pending += [(region.children, region.target) for region in siblings if region.children]

    def _place_siblings(self, siblings: list[Region], bounds: Span) -> None:
        taken: list[Span] = []
        # The surest go first. Points go last, since they need no room.
        for region in sorted(siblings, key=self._priority, reverse=True):
            window = _clamp(self._rewrite.to_new(region.source), bounds)
            if region.source[0] == region.source[1]:
                point = self._point_outside(self.point(region.source[0], region.follows_word), bounds, taken, region)
                region.target = (point, point)
                continue
            gaps = _gaps(window, [taken[index] for index in overlapping(taken, window)])
            region.target = max((self._best_in(region.source, gap) for gap in gaps), default=(0, (window[0],) * 2))[1]
            if region.target[0] < region.target[1]:
                taken.insert(bisect_left(taken, region.target), region.target)
            else:
                point = self._point_outside(region.target[0], bounds, taken, region)
                region.target = (point, point)

    def _priority(self, region: Region) -> tuple[bool, bool, float]:
        start, end = region.source
        links = self._links[bisect_left(self._link_starts, start) : bisect_left(self._link_starts, end)]
        certainty = sum(link.score for link in links) / len(links) if links else 0.0
        return start < end, any(self._pinned_ends(region.source)), certainty

    @staticmethod
    def _point_outside(point: int, bounds: Span, taken: list[Span], region: Region) -> int:
        point = _clamp((point, point), bounds)[0]
        inside = overlapping(taken, (point, point))
        return taken[inside[0]][region.follows_word] if inside else point

    def _pinned_ends(self, span: Span) -> tuple[bool, bool]:
        """Whether each end of a span stays with the layout, because the span reaches or passes a sentence's edge."""
        sentences = self._rewrite.old_spans
        touched = overlapping(sentences, span)
        if not touched:
            return True, True
        first, last = sentences[touched[0]], sentences[touched[-1]]
        starts_outside, ends_outside = span[0] <= first[0], span[1] >= last[1]
        if len(touched) > 1 or (starts_outside and ends_outside):
            return starts_outside, ends_outside
        return span[0] < first[0], bool(self._source[last[1] : span[1]].strip(" \t\r\n"))

    def _best_in(self, span: Span, gap: Span) -> tuple[float, Span]:
        """The run of words in `gap` with the most weight of links from inside `span`, less that from outside."""
        pinned_start, pinned_end = self._pinned_ends(span)
        if pinned_start and pinned_end:
            return gap[1] - gap[0], gap
        indices = [i for i in overlapping(self._words, gap) if _clamp(self._words[i], gap) == self._words[i]]
        best: tuple[float, Span] = (-float("inf"), (gap[0], gap[0]))
        if not self._source[span[0] : span[1]].strip():
            point = self.point(span[0], follows_word=True)
            return best[0], _clamp((point, point), gap)
        total, start = 0.0, gap[0]
        for index in indices:
            if not pinned_start and total <= 0:
                total, start = 0.0, self._words[index][0]
            total += self._weight(index, span)
            if total > best[0] or pinned_end:
                best = total, (start, gap[1] if pinned_end else self._words[index][1])
        if best[0] <= 0 and indices and not pinned_start and not pinned_end:
            return self._nearest_free_word(span, indices)
        start, end = self._with_paired_marks(span, best[1], gap)
        return best[0], (best[1][0] if pinned_start else start, best[1][1] if pinned_end else end)

    def _weight(self, index: int, span: Span) -> float:
        links = self._links_of_word.get(index)
        if not links:
            # A sentence that the span covers whole need not have been aligned.
            sentence = self._rewrite.to_old(self._words[index])
            return 1.0 if span[0] <= sentence[0] and sentence[1] <= span[1] else -_UNLINKED_COST
        inside = max((link.score for link in links if _overlap(link.source, span)), default=0.0)
        outside = max((link.score for link in links if not _overlap(link.source, span)), default=0.0)
        weight = inside - outside / 2 if inside else -outside / 2 - _UNLINKED_COST
        is_element = ord(self._target[self._words[index][0]]) >= FIRST_WORD_OBJECT
        return _ELEMENT_WEIGHT * weight if is_element else weight

    def _nearest_free_word(self, span: Span, indices: list[int]) -> tuple[float, Span]:
        """For a span with no links of its own: a word near where it would be, by preference one with no links."""
        point = self.point(span[0], follows_word=True)

        def cost(index: int) -> float:
            start, end = self._words[index]
            distance = start - point if start >= point else point - end + 2
            return distance + 15 * -min(0.0, self._weight(index, span)) + 50 * (not self._target[start].isalnum())

        index = min(indices, key=cost)
        return -cost(index), self._words[index]

    def _with_paired_marks(self, span: Span, found: Span, gap: Span) -> Span:
        """Makes the punctuation at a span's ends agree with the source, since links to marks are the least sure."""
        source = self._source[span[0] : span[1]].strip()
        start, end = found
        if start == end:
            return found
        while source[-1].isalnum() and end - start > 1 and self._target[end - 1] in ",.;:!? ":
            end -= 1
        while source[0].isalnum() and end - start > 1 and self._target[start] in ",.;:!?- ":
            start += 1
        if source[-1] in ",.;:!?" and self._target[end - 1] != source[-1] == self._target[end : gap[1]][:1]:
            end += 1
        return start, end

    def point(self, position: int, follows_word: bool) -> int:
        """Where a point between two source words belongs in the target."""
        inside = overlapping(self._rewrite.old_spans, (position, position))
        if not inside:
            ends_sentence = overlapping(self._rewrite.old_spans, (position - 1, position))
            return self._rewrite.to_new((position - 1, position))[1] if ends_sentence else self._exact(position)
        (start, end), (target_start, target_end) = (
            self._rewrite.old_spans[inside[0]],
            self._rewrite.new_spans[inside[0]],
        )
        if not self._source[position:end].strip(_CLOSING_MARKS):
            return target_start + len(self._target[target_start:target_end].rstrip(_CLOSING_MARKS))
        split = bisect_left(self._link_starts, position)
        before = self._links[bisect_left(self._link_starts, start) : split]
        after = self._links[split : bisect_right(self._link_starts, end - 1)]
        if before and (follows_word or not after):
            return self._image([link for link in before if link.source == before[-1].source])[1]
        if after:
            return self._image([link for link in after if link.source == after[0].source])[0]
        return target_end

    def _exact(self, position: int) -> int:
        return self._rewrite.to_new((position, position))[0]

    def _image(self, links: list[Link]) -> Span:
        """The surest target word of one source word, with those of its other target words that adjoin it."""
        start, end = max(links, key=lambda link: link.score).target
        for link in sorted(links, key=lambda link: abs(link.target[0] - start)):
            if link.target[0] <= end + 1 and link.target[1] >= start - 1:
                start, end = min(start, link.target[0]), max(end, link.target[1])
        words = overlapping(self._words, (start, end))
        return (self._words[words[0]][0], self._words[words[-1]][1]) if words else (start, end)


def _overlap(first: Span, second: Span) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def _clamp(span: Span, bounds: Span) -> Span:
    return min(max(span[0], bounds[0]), bounds[1]), min(max(span[1], bounds[0]), bounds[1])


def _gaps(window: Span, taken: list[Span]) -> list[Span]:
    edges = [window[0], *(edge for span in taken for edge in span), window[1]]
    return [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]


def project_spans(
    spans: Iterable[Mapping[str, Any]], source: str, target: str, alignment: Iterable[Mapping[str, Any]]
) -> list[dict[str, Any] | None]:
    """Carries labelled spans, such as named entities, from `source` to its translation `target`.

    Each span has "start" and "end", and `alignment` is what the pipeline gives with `return_alignment=True`.
    Returns a copy of each span with its offsets in `target`, or None where none of its words has a counterpart.
    Spans that were disjoint or nested stay so.
    """
    spans = list(spans)
    for span in spans:
        if not isinstance(span, Mapping) or not 0 <= span.get("start", -1) < span.get("end", -1) <= len(source):
            raise ValueError(f'a span needs 0 <= "start" < "end" <= {len(source)}, the length of the source: {span!r}')
    links = [Link(tuple(link["source"]), tuple(link["target"]), link.get("score", 1.0)) for link in alignment]
    regions = [Region((int(span["start"]), int(span["end"]))) for span in spans]
    linked = sorted({link.source for link in links})
    placeable = [region for region in regions if overlapping(linked, region.source)]
    projector = Projector(Rewrite(source, [(0, len(source), target)]), links)
    for forest in _forests(placeable):
        projector.place(forest)

    def carried(span: Mapping[str, Any], start: int, end: int) -> dict[str, Any] | None:
        texts = {key: target[start:end] for key in ("text", "word") if key in span}
        return {**span, "start": start, "end": end, **texts} if start < end else None

    return [carried(span, *region.target) for span, region in zip(spans, regions, strict=True)]


def _forests(regions: Sequence[Region]) -> list[list[Region]]:
    """Nests regions. One that crosses another's edge cannot be nested, and stands alone."""
    forests: list[list[Region]] = [[]]
    open_regions: list[Region] = []
    for region in sorted(regions, key=lambda region: (region.source[0], -region.source[1])):
        while open_regions and open_regions[-1].source[1] <= region.source[0]:
            open_regions.pop()
        if open_regions and open_regions[-1].source[1] < region.source[1]:
            forests.append([region])
            continue
        (open_regions[-1].children if open_regions else forests[0]).append(region)
        open_regions.append(region)
    return forests
