"""Long pairs, a window at a time. A translator's attention wanders once a text is longer than a few sentences."""

import numpy as np

from abreast.tokenization.pieces import Pieces

from .batches import Pair

WHOLE_TOKENS = 160  # A pair with no longer side is aligned in one pass.

_WINDOW_SHARE = 0.8  # Of that length.
_EARLIEST_CUT, _LATEST_CUT = 0.3, 0.75  # In a window. Words near its end may have their partners outside it.
_SENTENCE_ENDS = tuple(".!?;:。！？")
_SENTENCE_END_WORTH = 1.5  # In links that a cut may cross to fall there.


class _Side:
    def __init__(self, words: list[str], pieces: Pieces) -> None:
        self.words, self.pieces = words, pieces
        self.lead, self.tail = pieces.ids[: pieces.starts[0]], pieces.ids[pieces.ends[-1] :]
        self.done = 0  # Words before the window.

    def tokens_left(self) -> int:
        return int(self.pieces.ends[-1] - self.pieces.starts[self.done])

    def window(self, tokens: int) -> tuple[list[str], Pieces]:
        """The next words that fit in so many tokens. A first word that does not fit is shown in part."""
        pieces, first = self.pieces, self.pieces.starts[self.done]
        kept = slice(self.done, max(int(pieces.ends.searchsorted(first + tokens, "right")), self.done + 1))
        starts, ends = (
            np.clip(places[kept] - first, 0, tokens) + len(self.lead) for places in (pieces.starts, pieces.ends)
        )
        ids = self.lead + pieces.ids[first : first + ends[-1] - len(self.lead)] + self.tail
        return self.words[kept], Pieces(ids, starts, ends)


class Windows:
    """Moves a window along both sides. Each starts at the place in the one before that the fewest links cross."""

    def __init__(self, pair: Pair, whole_tokens: int, matrix: np.ndarray) -> None:
        """`matrix`, [source words, target words], is filled in."""
        self.sides = _Side(pair.source_words, pair.source), _Side(pair.target_words, pair.target)
        frame = max(len(side.lead + side.tail) for side in self.sides)
        self.tokens = max(int(whole_tokens * _WINDOW_SHARE) - frame, 1)
        self.matrix = matrix
        self.finished = False

    def current(self) -> Pair:
        left = [side.tokens_left() for side in self.sides]
        share = self.tokens / max(*left, self.tokens)
        sizes = (max(round(share * count), self.tokens // 2, 1) for count in left)
        (source_words, source), (target_words, target) = map(_Side.window, self.sides, sizes, strict=True)
        return Pair(source_words, target_words, source, target)

    def advance(self, scores: np.ndarray, links: list[tuple[int, int]]) -> None:
        """Takes the current window's scores and links."""
        source, target = self.sides
        place = self.matrix[source.done :, target.done :][: scores.shape[0], : scores.shape[1]]
        place[:] = scores
        more = [side.done + size < len(side.words) for side, size in zip(self.sides, scores.shape, strict=True)]
        self.finished = not any(more)
        if not self.finished:
            leading = max((0, 1), key=lambda side: (more[side], self.sides[side].tokens_left()))
            i, j = self._cut(scores.shape, links, leading)
            place[i:, j:] = 0  # The next window scores these again.
            source.done, target.done = source.done + i, target.done + j

    def _cut(self, shape: tuple[int, ...], links: list[tuple[int, int]], leading: int) -> tuple[int, int]:
        """How many words of each side to leave behind. The `leading` side always moves on, and neither runs out."""
        before = np.zeros((shape[0] + 1, shape[1] + 1))
        before[[i + 1 for i, _ in links], [j + 1 for _, j in links]] = 1
        before = before.cumsum(0).cumsum(1)
        costs = before[:, -1:] + before[-1:] - 2 * before

        shares, at_end, allowed = [], [], []
        for number, (side, size) in enumerate(zip(self.sides, shape, strict=True)):
            counts = np.arange(size + 1)
            shares.append(counts / size)
            at_end.append(
                [False, *(word.endswith(_SENTENCE_ENDS) for word in side.words[side.done : side.done + size])]
            )
            in_range = (counts >= max(_EARLIEST_CUT * size, 1)) & (counts <= np.ceil(_LATEST_CUT * size))
            allowed.append(in_range if number == leading else counts < size)
        # Among equals, the latest cut that keeps the two sides in step.
        costs += np.abs(shares[0][:, None] - shares[1]) - 0.2 * (shares[0][:, None] + shares[1])
        costs -= _SENTENCE_END_WORTH * np.outer(at_end[0], at_end[1])
        i, j = np.unravel_index(np.where(np.outer(allowed[0], allowed[1]), costs, np.inf).argmin(), costs.shape)
        return int(i), int(j)
