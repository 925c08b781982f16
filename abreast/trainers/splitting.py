"""Turns one training pair into lanes, afresh each time that it is batched."""

from dataclasses import dataclass, field

import numpy as np

from ..modeling.cuts import Boundaries
from ..modeling.segments import SegmentSettings
from ..tokenization.segments import count_crossings, even_cuts, matching_cuts, random_cuts, translated_lengths

# The planner's cuts are shaken and its price lowered, so that the model meets more than the cuts it would choose.
_RISK_NOISE = 0.5
_PRICE_RANGE = 0.1, 1.0


@dataclass
class Lanes:
    """Lane k writes the target tokens `pieces[k]`. With anchors, it is given the source from `edges[k]` to the next."""

    pieces: list[range]
    edges: np.ndarray | None = None
    repeat: int | None = None  # The lane that copies the start of the one before it, and must delete itself.


@dataclass
class Pair:
    """The word edges of a source and its target, and [links, 2] pairs of linked words."""

    source: np.ndarray
    target: np.ndarray
    links: np.ndarray | None
    crossings: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        if self.links is not None:
            self.crossings = count_crossings(self.links, len(self.source) - 1, len(self.target) - 1)

    @classmethod
    def from_token_links(cls, source: np.ndarray, target: np.ndarray, links: np.ndarray) -> Pair:
        """Links to tokens outside the words, such as a prefix or an end token, are left out."""
        words = np.stack(
            [np.searchsorted(edges, links[:, i], "right") - 1 for i, edges in enumerate((source, target))], 1
        )
        inside = ((words >= 0) & (words < [len(source) - 1, len(target) - 1])).all(1)
        return cls(source, target, np.unique(words[inside], axis=0))

    def cut_labels(self) -> tuple[np.ndarray, np.ndarray]:
        """For each source word, how surely a cut before it breaks the order of the target, and its length there."""
        assert self.links is not None
        unsafe = 1 - 0.4 ** self.crossings.min(1)[:-1]
        return unsafe, translated_lengths(self.links, len(self.source) - 1, self.target)

    def pieces(self, cuts: np.ndarray) -> list[range]:
        edges = self.target[cuts].tolist()
        return [range(start, stop) for start, stop in zip(edges, edges[1:], strict=False)]


@dataclass(frozen=True)
class Splitter:
    settings: SegmentSettings
    random_chance: float
    repeat_chance: float
    fewest: int  # 1 where the base itself must learn to write left to right.

    def split(self, pair: Pair, boundaries: Boundaries | None, random: np.random.Generator) -> Lanes:
        segments = int(random.integers(self.fewest, self.settings.max_segments + 1))
        at_random, repeat = random.random(2) < (self.random_chance, self.repeat_chance if segments > 1 else 0)
        if boundaries is None:
            return self._by_target(pair, segments, at_random, repeat, random)
        return self._by_source(pair, boundaries, segments, at_random, repeat, random)

    def _by_target(
        self, pair: Pair, segments: int, at_random: bool, repeat: bool, random: np.random.Generator
    ) -> Lanes:
        """The paper's splitting."""
        repeat = repeat and pair.target[-1] > pair.target[0]
        real = segments - int(repeat)
        pieces = pair.pieces(
            random_cuts(len(pair.target) - 1, real, random) if at_random else even_cuts(pair.target, real)
        )
        if not repeat:
            return Lanes(pieces)
        copied = int(random.choice([lane for lane, piece in enumerate(pieces) if piece]))
        pieces.insert(copied + 1, _prefix(pieces[copied], random))
        return Lanes(pieces, repeat=copied + 1)

    def _by_source(
        self,
        pair: Pair,
        boundaries: Boundaries,
        segments: int,
        at_random: bool,
        repeat: bool,
        random: np.random.Generator,
    ) -> Lanes:
        words = len(pair.source) - 1
        if segments == 1 or words == 1:
            cuts = np.array([0, words])
        elif at_random:
            cuts = random_cuts(words, min(segments, 2 + words // 6), random, allow_empty=False)
        else:
            shaken = Boundaries(boundaries.risks * random.lognormal(0, _RISK_NOISE, words + 1), boundaries.reach)
            cuts = shaken.plan(segments, self.settings.price(segments) * random.uniform(*_PRICE_RANGE))
            if len(cuts) == 2:
                cuts = shaken.plan(2, self.settings.price(2), exact=True)
        lanes = Lanes(pair.pieces(matching_cuts(pair.crossings, cuts)), pair.source[cuts])
        if repeat and len(cuts) > 2:
            # One lane writes two spans' words, and the next starts on the same words.
            copied = int(random.integers(len(cuts) - 2))
            if both := range(lanes.pieces[copied].start, lanes.pieces[copied + 1].stop):
                lanes.pieces[copied : copied + 2], lanes.repeat = [both, _prefix(both, random)], copied + 1
        return lanes


def _prefix(piece: range, random: np.random.Generator) -> range:
    return piece[: random.integers(len(piece)) + 1]
