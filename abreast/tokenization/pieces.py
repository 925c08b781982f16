"""Which of a tokenizer's pieces make up each word, for every family."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from abreast.translation import Span

from .languages import TOKENIZER_LOCK, LanguagePair
from .words import Words


@dataclass(frozen=True)
class Pieces:
    """A text's token ids, with nothing added. Word `w` is `ids[starts[w] : ends[w]]`.

    Neighbours share a piece that spans both, and a word that the tokenizer drops has none.
    """

    ids: list[int]
    starts: np.ndarray
    ends: np.ndarray


def cut_into_pieces(languages: LanguagePair, texts: Sequence[Words], target: bool = False) -> list[Pieces]:
    """The ids are those that translating the same text would use."""
    if not texts:
        return []
    strings = [words.text for words in texts]
    if not languages.tokenizer.is_fast:
        all_ids = languages.pieces(strings, target)
        return [_without_offsets(languages, words, ids, target) for words, ids in zip(texts, all_ids, strict=True)]
    with TOKENIZER_LOCK:
        encoded = languages.tokenizer(
            strings, add_special_tokens=False, return_offsets_mapping=True, return_attention_mask=False, verbose=False
        )
    return list(map(_by_offsets, texts, encoded["input_ids"], encoded["offset_mapping"], strict=True))


def _as_columns(spans: Sequence[Span]) -> np.ndarray:
    return np.fromiter(chain.from_iterable(spans), np.int64, 2 * len(spans)).reshape(-1, 2).T


def _by_offsets(words: Words, ids: list[int], offsets: Sequence[Span]) -> Pieces:
    piece_starts, piece_ends = _as_columns(offsets)
    word_starts, word_ends = _as_columns(words.spans)
    ends = piece_starts.searchsorted(word_ends)
    # A piece that is only a space lies between two words, and begins the second.
    starts = np.minimum(piece_ends.searchsorted(word_starts, "right"), np.concatenate([[0], ends[:-1]]))
    return Pieces(ids, np.where(word_starts < word_ends, starts, ends), ends)


def _without_offsets(languages: LanguagePair, words: Words, ids: list[int], target: bool) -> Pieces:
    """Marian's and M2M100's tokenizers give no offsets, but the SentencePiece models inside them do."""
    tokenizer = languages.tokenizer
    model = getattr(tokenizer, "spm_target" if target else "spm_source", None) or getattr(tokenizer, "sp_model", None)
    if model is not None:
        offsets = model.encode(words.text, return_type="offset_mapping")["offsets"]
        if len(offsets) == len(ids):  # They differ when the text spells a control token.
            return _by_offsets(words, ids, offsets)
    by_word = languages.pieces(words.strings, target)
    bounds = np.cumsum([0, *map(len, by_word)])
    return Pieces(list(chain.from_iterable(by_word)), bounds[:-1], bounds[1:])
