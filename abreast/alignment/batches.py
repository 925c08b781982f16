"""Pairs of texts as the arrays of a forced pass."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from abreast.modeling import relations
from abreast.modeling.backend import SOURCE_MULTIPLE, pad
from abreast.modeling.config import AbreastConfig
from abreast.modeling.forced import Pools
from abreast.modeling.network import Queries
from abreast.tokenization.languages import LanguagePair
from abreast.tokenization.pieces import Pieces, cut_into_pieces
from abreast.tokenization.words import Words

from .hints import word_hints

_MAX_TOKENS = 512  # In one pass of a model with no table of positions.
_TARGET_MULTIPLE = 4
_BATCH_CELLS = 1 << 15  # Source tokens times target tokens, summed over a batch.


@dataclass(frozen=True)
class Pair:
    """`source` is the encoder's whole input and `target` the decoder's, with the places of their words."""

    source_words: list[str]
    target_words: list[str]
    source: Pieces
    target: Pieces

    @property
    def is_empty(self) -> bool:
        return not (self.source_words and self.target_words)

    @property
    def tokens(self) -> int:
        """Of the longer side."""
        return max(len(self.source.ids), len(self.target.ids))

    @property
    def padded_target(self) -> int:
        return -(-len(self.target.ids) // _TARGET_MULTIPLE)


def token_limit(config: AbreastConfig) -> int:
    return _MAX_TOKENS if config.relative_buckets else config.max_positions


def _framed(pieces: Pieces, lead: list[int], tail: list[int]) -> Pieces:
    return Pieces(lead + pieces.ids + tail, pieces.starts + len(lead), pieces.ends + len(lead))


def decoder_lead(languages: LanguagePair) -> list[int]:
    """What the decoder reads before a target's first piece."""
    return [*languages.start, *(token for token in languages.target_lead if token not in languages.start[1:])]


def _calmed(languages: LanguagePair, words: Words, target: bool) -> Words:
    """Text in capitals goes to lower case if that takes fewer tokens, for the model then knows it better."""
    if not words.text.isupper() or len(lower := words.text.lower()) != len(words.text):
        return words
    shouted, calm = languages.pieces([words.text, lower], target)
    unknown = languages.tokenizer.unk_token_id
    is_better = len(calm) < len(shouted) and calm.count(unknown) <= shouted.count(unknown)
    return Words(lower, words.spans) if is_better else words


def encode_pairs(
    languages: LanguagePair, sources: Sequence[Words], targets: Sequence[Words], keep_case: bool = False
) -> list[Pair]:
    if not keep_case:
        sources = [_calmed(languages, words, False) for words in sources]
        targets = [_calmed(languages, words, True) for words in targets]
    start = decoder_lead(languages)
    source_pieces, target_pieces = cut_into_pieces(languages, sources), cut_into_pieces(languages, targets, True)
    return [
        Pair(
            sources[row].strings,
            targets[row].strings,
            _framed(source_pieces[row], languages.source_lead, languages.source_tail),
            _framed(target_pieces[row], start, []),
        )
        for row in range(len(sources))
    ]


def group_pairs(pairs: Sequence[Pair], batch_size: int) -> Iterator[list[int]]:
    """The rows of each batch.

    A batch's targets all pad to one length, which they would also have alone. So a pair's arithmetic is the same
    whatever its batch-mates are, as it must be: int8 rounding turns the smallest difference into a changed link.
    """
    rows = sorted(range(len(pairs)), key=lambda row: (pairs[row].padded_target, len(pairs[row].source.ids)))
    for _, group in groupby(rows, lambda row: pairs[row].padded_target):
        batch: list[int] = []
        for row in group:
            cells = (len(batch) + 1) * len(pairs[row].source.ids) * len(pairs[row].target.ids)
            if batch and (len(batch) == batch_size or cells > _BATCH_CELLS):
                yield batch
                batch = []
            batch.append(row)
        yield batch


def _membership(sides: Sequence[Pieces], length: int) -> np.ndarray:
    """[batch, words, length]: 1 where a token belongs to a word."""
    bounds = np.zeros((2, len(sides), max(len(side.starts) for side in sides), 1), np.int64)
    for row, side in enumerate(sides):
        bounds[:, row, : len(side.starts), 0] = side.starts, side.ends
    steps = np.arange(length)
    return ((steps >= bounds[0]) & (steps < bounds[1])).astype(np.float32)


class PairBatch:
    """Pairs that are not empty, padded together."""

    def __init__(self, config: AbreastConfig, pairs: Sequence[Pair]) -> None:
        self.config, self.pairs = config, pairs
        self.source_tokens, self.source_mask = pad([p.source.ids for p in pairs], config.pad_token_id, SOURCE_MULTIPLE)
        self.target_tokens, self.target_mask = pad([p.target.ids for p in pairs], config.pad_token_id, _TARGET_MULTIPLE)

    def queries(self, full_context: bool = False) -> Queries:
        """With `full_context`, each target token also sees those after it."""
        length = self.target_tokens.shape[1]
        steps = np.arange(length)[None]
        seen = relations.decoder_relations(self.config, steps, steps)
        if full_context:
            seen = np.maximum(seen, relations.VISIBLE) * self.target_mask[:, None, :]
        positions = np.minimum(steps, token_limit(self.config) - 1)  # Padding may run past the table.
        return Queries(self.target_tokens, positions, seen, relations.source_relations(self.source_mask, length))

    @cached_property
    def pools(self) -> Pools:
        source = _membership([pair.source for pair in self.pairs], self.source_tokens.shape[1])
        read = _membership([pair.target for pair in self.pairs], self.target_tokens.shape[1])
        read /= np.maximum(read.sum(2, keepdims=True), 1)
        return Pools(source, np.roll(read, -1, 2), read)

    @cached_property
    def word_mask(self) -> np.ndarray:
        """[batch, 1, target words, source words]: 1 where both words have pieces."""
        return (self.pools.read.any(2)[:, None, :, None] & self.pools.source.any(2)[:, None, None]).astype(np.float32)

    def grid(self) -> tuple[np.ndarray, np.ndarray]:
        hints = word_hints([pair.source_words for pair in self.pairs], [pair.target_words for pair in self.pairs])
        return self.word_mask, hints

    def unpadded(self, scores: np.ndarray) -> list[np.ndarray]:
        """[batch, ..., target words, source words], cut to each pair's own words."""
        return [
            matrix[..., : len(pair.target_words), : len(pair.source_words)]
            for matrix, pair in zip(scores, self.pairs, strict=True)
        ]
