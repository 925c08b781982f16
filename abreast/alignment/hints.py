"""What two words' spellings and places say about a link, with no model: names, numbers and cognates look alike."""

import unicodedata
import zlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from abreast.modeling.alignment_head import HINTS

# Trained heads depend on every detail of these features.
_BUCKETS = 256
_IS_MARK, _SHORTNESS = _BUCKETS, _BUCKETS + 1
_LONGEST = 64


@lru_cache(maxsize=1 << 14)
def _describe(word: str) -> bytes:
    """A unit vector of hashed letter pairs, whatever their case and accents, followed by the word's two traits."""
    letters = unicodedata.normalize("NFD", word.casefold())
    letters = f"^{''.join(letter for letter in letters if not unicodedata.combining(letter))}$"
    buckets = [zlib.crc32(letters[i : i + 2].encode()) % _BUCKETS for i in range(len(letters) - 1)]
    vector = np.bincount(buckets, minlength=_BUCKETS + 2).astype(np.float32)
    vector /= np.sqrt(vector @ vector)
    vector[_IS_MARK] = not any(map(str.isalnum, word))
    vector[_SHORTNESS] = 1 / max(len(word), 1)
    return vector.tobytes()


def _described(texts: Sequence[Sequence[str]]) -> tuple[np.ndarray, np.ndarray]:
    """Each word's vector, and its place from 0 to 1: [batch, words, ...]."""
    lengths = np.array([len(words) for words in texts])
    width = lengths.max()
    rows = [_describe(word[:_LONGEST]) for words in texts for word in [*words, *[""] * (width - len(words))]]
    vectors = np.frombuffer(b"".join(rows), np.float32).reshape(len(texts), width, -1)
    return vectors, ((np.arange(width) + 0.5) / lengths[:, None]).astype(np.float32)


def word_hints(sources: Sequence[Sequence[str]], targets: Sequence[Sequence[str]]) -> np.ndarray:
    """[batch, HINTS, target words, source words]."""
    (source, source_places), (target, target_places) = _described(sources), _described(targets)
    hints = np.empty((len(sources), HINTS, target.shape[1], source.shape[1]), np.float32)
    # Not `@`: that would wake NumPy's threads, which then spin beside the engine's.
    hints[:, 0] = alike = np.vecdot(target[:, :, None, :_BUCKETS], source[:, None, :, :_BUCKETS])
    hints[:, 1] = np.square(np.square(alike))
    hints[:, 2], hints[:, 3] = source[:, None, :, _IS_MARK], target[:, :, None, _IS_MARK]
    hints[:, 4], hints[:, 5] = source[:, None, :, _SHORTNESS], target[:, :, None, _SHORTNESS]
    distances = target_places[:, :, None] - source_places[:, None, :]
    hints[:, 6] = abs(distances)
    return hints
