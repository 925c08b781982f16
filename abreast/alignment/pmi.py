"""Pointwise mutual information of words, from the pairs in which they occur together. It needs no model."""

from collections.abc import Sequence

import numpy as np

_BLOCK = 10_000  # Pairs counted at a time.
_TIE_BREAK = 1e-4


def _numbered(texts: Sequence[Sequence[str]]) -> tuple[list[np.ndarray], np.ndarray]:
    """Each text's words as numbers, whatever their case, and the count of texts that hold each number."""
    numbers: dict[str, int] = {}
    rows = [np.array([numbers.setdefault(w.casefold(), len(numbers)) for w in words], np.int64) for words in texts]
    return rows, np.bincount(np.concatenate([np.unique(row) for row in rows]))


def _count_together(sources: list[np.ndarray], targets: list[np.ndarray], width: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted keys of the word pairs that occur, and the count of text pairs that hold each."""
    blocks = []
    for start in range(0, len(sources), _BLOCK):
        block = zip(sources[start : start + _BLOCK], targets[start : start + _BLOCK], strict=True)
        keys = [(np.unique(target)[:, None] * width + np.unique(source)).ravel() for source, target in block]
        blocks.append(np.unique(np.concatenate(keys), return_counts=True))
    all_keys, counts = map(np.concatenate, zip(*blocks, strict=True))
    distinct, places = np.unique(all_keys, return_inverse=True)
    return distinct, np.bincount(places, counts)


def pmi_scores(sources: Sequence[Sequence[str]], targets: Sequence[Sequence[str]]) -> list[np.ndarray]:
    """log p(x, y) / p(x) p(y), as one [target words, source words] matrix a pair. Ties go to the nearer word."""
    if not sources:
        return []
    (source_rows, source_counts), (target_rows, target_counts) = _numbered(sources), _numbered(targets)
    width = len(source_counts)
    keys, counts = _count_together(source_rows, target_rows, width)
    matrices = []
    for source, target in zip(source_rows, target_rows, strict=True):
        together = counts[keys.searchsorted(target[:, None] * width + source)]
        pmi = np.log(together * len(sources) / (target_counts[target][:, None] * source_counts[source]))
        apart = np.abs(np.linspace(0, 1, len(target))[:, None] - np.linspace(0, 1, len(source)))
        matrices.append((pmi + _TIE_BREAK * (2 - apart)).astype(np.float32))
    return matrices
