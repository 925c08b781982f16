"""How a query stands to a key, as a row number in a table of attention biases.

Masks, T5's position buckets and the segments' biases are all such rows, so one lookup serves them all. They are
worked out in NumPy, outside the network, by the same code for training, torch decoding and the engine.
"""

import math
from functools import cache

import numpy as np
import torch

from .config import AbreastConfig

HIDDEN = 0
VISIBLE = 1  # Also the first position bucket.

# Low enough for a weight of exactly zero, and still finite in half precision.
HIDDEN_BIAS = -3e4


@cache
def _bucket_of_distance(buckets: int, max_distance: int) -> np.ndarray:
    """Half the buckets hold one distance each, and the rest grow geometrically."""
    exact = buckets // 2
    # In torch's float32, as the checkpoints were trained: some distances fall right on a bucket's edge.
    growth = torch.log(torch.arange(exact, max_distance + 1).float() / exact) / math.log(max_distance / exact)
    far = exact + (growth * (buckets - exact)).long().numpy()
    return np.concatenate([np.arange(exact), np.minimum(far, buckets - 1)])


def _buckets(distance: np.ndarray, buckets: int, max_distance: int) -> np.ndarray:
    if not buckets:
        return np.zeros_like(distance)
    return _bucket_of_distance(buckets, max_distance).take(distance, mode="clip")


def encoder_relations(config: AbreastConfig, mask: np.ndarray) -> np.ndarray:
    """[batch, length, length] for a [batch, length] mask of real tokens."""
    steps = np.arange(mask.shape[1])
    ahead = steps[None, :] - steps[:, None]
    half = config.relative_buckets // 2
    buckets = _buckets(np.abs(ahead), half, config.relative_max_distance) + half * (ahead > 0)
    return (VISIBLE + buckets) * mask[:, None, :]


def decoder_relations(config: AbreastConfig, queries: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """[..., queries, keys] for positions in one line of text. Later keys are hidden."""
    behind = queries[..., :, None] - keys[..., None, :]
    return (VISIBLE + _buckets(behind, config.relative_buckets, config.relative_max_distance)) * (behind >= 0)


def source_relations(mask: np.ndarray, queries: int) -> np.ndarray:
    """[batch, queries, source]: every query sees every real source token."""
    return np.repeat(mask[:, None, :].astype(np.int64), queries, axis=1)


def left_to_right(config: AbreastConfig, mask: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The positions, self relations and cross relations of a target's first `length` tokens."""
    positions = np.arange(length)[None]
    return positions, decoder_relations(config, positions, positions), source_relations(mask, length)


def source_positions(mask: np.ndarray) -> np.ndarray:
    return np.maximum(mask.cumsum(1, dtype=np.int64) - 1, 0)
