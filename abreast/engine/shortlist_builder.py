"""Making a shortlist from the tokens that occur together in a parallel corpus."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np

from ..modeling.config import AbreastConfig
from ..modeling.shortlist import Shortlist, direction_of
from ..tokenization.languages import LanguagePair

# The least P(target | source) * P(source | target), over sentences, for a pair to count as more than chance.
_MIN_AFFINITY = 5e-3
_CHUNK = 10_000


def build_shortlist(
    config: AbreastConfig,
    pair: LanguagePair,
    sources: Sequence[str],
    targets: Sequence[str],
    common: int,
    per_token: int,
) -> Shortlist:
    """The `common` commonest target tokens, and for each source token its look-alikes and `per_token` best partners."""
    size = config.output_size
    source_sets, target_sets = _token_sets(pair, sources, False), _token_sets(pair, targets, True)
    source_counts = np.bincount(np.concatenate(source_sets), minlength=config.vocab_size)
    target_counts = np.bincount(np.concatenate(target_sets), minlength=size)

    source_pieces = pair.tokenizer.get_vocab()
    target_pieces = getattr(pair.tokenizer, "target_encoder", source_pieces)  # Marian may have two vocabularies.
    is_common = np.zeros(size, bool)
    is_common[np.argsort(-target_counts, kind="stable")[:common]] = True
    is_common[[token for token in (config.eos_token_id, pair.tokenizer.unk_token_id) if token is not None]] = True

    keys, counts = _pair_counts(source_sets, [tokens[~is_common[tokens]] for tokens in target_sets], size)
    affinity = counts**2 / (source_counts[keys // size] * target_counts[keys % size])
    keys, affinity = keys[affinity >= _MIN_AFFINITY], affinity[affinity >= _MIN_AFFINITY]
    keys = keys[np.lexsort((-affinity, keys // size))]
    rank = np.arange(len(keys)) - np.searchsorted(keys // size, keys // size)

    # Names and loan words are copied, often in another case or inside a compound.
    alike = defaultdict(list)
    for piece, token in target_pieces.items():
        if token < size and not is_common[token]:
            alike[_bare(piece)].append(token)
    copies = [source * size + token for piece, source in source_pieces.items() for token in alike[_bare(piece)]]
    keys = np.union1d(keys[rank < per_token], np.array(copies, np.int64))
    offsets = np.searchsorted(keys // size, np.arange(config.vocab_size + 1))
    return Shortlist(np.flatnonzero(is_common), offsets, keys % size, direction_of(pair))


def _bare(piece: str) -> str:
    return piece.lstrip("▁Ġ").casefold()


def _token_sets(pair: LanguagePair, texts: Sequence[str], target: bool) -> list[np.ndarray]:
    chunks = (pair.pieces(texts[at : at + _CHUNK], target) for at in range(0, len(texts), _CHUNK))
    return [np.unique(np.array(tokens, np.int64)) for tokens in chain.from_iterable(chunks)]


def _pair_counts(sources: list[np.ndarray], targets: list[np.ndarray], size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each `source * size + target` that occurs, and in how many sentences."""
    parts = []
    for at in range(0, len(sources), _CHUNK):
        pairs = zip(sources[at : at + _CHUNK], targets[at : at + _CHUNK], strict=True)
        parts.append(np.unique(np.concatenate([(s[:, None] * size + t).ravel() for s, t in pairs]), return_counts=True))
    keys, places = np.unique(np.concatenate([keys for keys, _ in parts]), return_inverse=True)
    return keys, np.bincount(places, np.concatenate([counts for _, counts in parts]), len(keys))
