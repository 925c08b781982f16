"""How segments stand to each other and to the source, worked out by the same code for training and decoding.

Each segment is a *lane*: the decoder's start tokens and then its own words, with positions that restart at 0.
"""

import numpy as np

from . import relations
from .config import AbreastConfig
from .relations import VISIBLE

# A query's phase: reading the start tokens, reading its lane's first word, or later.
PHASES = 3

# A key in another lane, by that lane's offset (-2 or less, -1, 1, 2 or more), its place there, and whether it is new.
NEIGHBOUR_SHAPE = 4, 5, 2

# Where a source token lies. Each range counts from the span's nearer edge, and its far end stands for all beyond.
BEFORE, OPENING, CLOSING, AFTER, LEAD, TAIL = range(3), range(3, 5), range(5, 8), range(8, 11), 11, 12
# A source key, by whether the lane is a later one, the query's phase, and where the key lies.
SPAN_SHAPE = 2, PHASES, TAIL + 1


def phases(positions: np.ndarray, start_length: int) -> np.ndarray:
    return np.clip(positions - (start_length - 1), 0, PHASES - 1)


def lane_relations(
    config: AbreastConfig,
    start_length: int,
    queries: tuple[np.ndarray, np.ndarray],
    keys: tuple[np.ndarray, np.ndarray],
) -> np.ndarray:
    """[..., queries, keys] for (lanes, positions). A token sees, in every lane, the positions up to its own."""
    own = relations.decoder_relations(config, queries[1], keys[1])
    offset = keys[0][..., None, :] - queries[0][..., :, None]
    age = queries[1][..., :, None] - keys[1][..., None, :]
    _, places, ages = NEIGHBOUR_SHAPE
    neighbour = np.clip(offset, -2, 2) + 2 - (offset > 0)
    place = np.clip(keys[1] - (start_length - 1), 0, places - 1)[..., None, :]
    other = VISIBLE + max(config.relative_buckets, 1) + (neighbour * places + place) * ages + (age < 2)
    return np.where(offset == 0, own, other * (age >= 0))


def span_relations(edges: np.ndarray, width: int) -> np.ndarray:
    """[phases, lanes, width] for one source, whose lane k translates the tokens from `edges[k]` to `edges[k + 1]`."""
    tokens = np.arange(width)
    past_start, past_end = tokens - edges[:-1, None], tokens - edges[1:, None]
    edge = np.where(past_start < len(OPENING), OPENING.start + past_start, CLOSING.stop + np.maximum(past_end, -3))
    place = np.where(past_end >= 0, np.minimum(AFTER.start + past_end, AFTER[-1]), np.maximum(edge, BEFORE.start))
    place[:, : edges[0]], place[:, edges[-1] :] = LEAD, TAIL
    later = np.arange(len(edges) - 1)[:, None] > 0
    return VISIBLE + 1 + (later * PHASES + np.arange(PHASES)[:, None, None]) * SPAN_SHAPE[2] + place


def cross_relations(mask: np.ndarray, lanes: int, edges: np.ndarray | None) -> np.ndarray:
    """[phases, lanes, source] for one source's mask. Without spans, or in one lane, it is the base model's."""
    if edges is None or lanes == 1:
        return np.tile(mask.astype(np.int64), (PHASES, lanes, 1))
    return span_relations(edges, len(mask)) * mask


def lane_features(lanes: int, max_segments: int) -> np.ndarray:
    """[lanes, 2 * max_segments]: whether there are lanes before and after each, and how many. A lone lane has none."""
    counts = np.eye(max_segments, dtype=np.float32)
    counts[:, 0] = np.arange(max_segments) > 0
    return np.concatenate([counts[:lanes], counts[:lanes][::-1]], 1)
