"""Splitting a tokenized sentence into segments, never inside a word.

Cuts are counted in words, and always include both ends: K segments have K + 1 cuts, of which some may be equal.
"""

from collections.abc import Mapping

import numpy as np
import regex

_SPACE_MARKS = ("▁", "Ġ")  # SentencePiece's, and byte-level BPE's.
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]")


def find_word_starts(vocabulary: Mapping[str, int], size: int) -> np.ndarray:
    """Which of `size` token ids begin a word. Punctuation belongs to the word that it touches."""
    marked = any(token.startswith(_SPACE_MARKS) for token in vocabulary)
    starts = np.zeros(size, bool)
    for token, id_ in vocabulary.items():
        if id_ < size:
            starts[id_] = (
                token.startswith(_SPACE_MARKS) or bool(_UNSPACED.match(token)) if marked else token[:2] != "##"
            )
    return starts


def word_edges(tokens: np.ndarray, word_starts: np.ndarray, lead: int = 0, tail: int = 0) -> np.ndarray:
    """The index of each word's first token, and then the index past the last word. `lead` and `tail` hold no words."""
    end = max(len(tokens) - tail, lead)
    return np.concatenate([[lead], lead + 1 + np.flatnonzero(word_starts[tokens[lead + 1 : end]]), [end]])


def even_cuts(edges: np.ndarray, segments: int) -> np.ndarray:
    """The word boundaries nearest to an even division of the tokens."""
    even = np.linspace(edges.item(0), edges.item(-1), segments + 1)
    cuts = abs(edges - even[:, None]).argmin(1)
    cuts[-1] = len(edges) - 1
    return cuts


def random_cuts(words: int, segments: int, random: np.random.Generator, allow_empty: bool = True) -> np.ndarray:
    """Without `allow_empty`, a sentence with too few words gets fewer segments."""
    if allow_empty:
        inner = random.integers(words + 1, size=segments - 1)
    else:
        inner = 1 + random.permutation(words - 1)[: segments - 1]
    return np.array([0, *sorted(inner), words])


def count_crossings(links: np.ndarray, source_words: int, target_words: int) -> np.ndarray:
    """[source cuts, target cuts]: how many of the [links, 2] word pairs lie on different sides of the two cuts."""
    before = np.zeros((source_words + 1, target_words + 1), np.int64)
    before[links[:, 0] + 1, links[:, 1] + 1] = 1
    before = before.cumsum(0).cumsum(1)
    return before[:, -1:] + before[-1:] - 2 * before


def matching_cuts(crossings: np.ndarray, source_cuts: np.ndarray) -> np.ndarray:
    """The target cuts that the fewest links cross. Unlinked words, mostly articles, go with the words after them."""
    cuts = np.maximum.accumulate(crossings[source_cuts].argmin(1))
    cuts[-1] = crossings.shape[1] - 1
    return cuts


def translated_lengths(links: np.ndarray, source_words: int, target_edges: np.ndarray) -> np.ndarray:
    """How many target tokens each source word became. An unlinked target word counts with the next linked one."""
    sizes = np.diff(target_edges)
    linked, owners, shares = np.unique(links[:, 1], return_inverse=True, return_counts=True)
    if not len(linked):
        return np.full(source_words, sizes.sum() / source_words)
    heirs = np.minimum(np.searchsorted(linked, np.arange(len(sizes))), len(linked) - 1)
    return np.bincount(links[:, 0], (np.bincount(heirs, sizes) / shares)[owners], source_words)
