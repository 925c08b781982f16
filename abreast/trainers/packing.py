"""A batch of split sentences as the decoder's input. A row's lanes lie end to end, so that none is padded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..modeling import segment_layout as layout
from ..modeling.backend import pad
from ..modeling.model import IGNORED, AbreastForTranslation
from ..modeling.network import Queries
from ..modeling.segment_search import gather_anchors
from ..modeling.segments import DELETE, END, SegmentSettings
from .splitting import Lanes

NOWHERE = -1


def _pack_row(lanes: Lanes, target: np.ndarray, start: Sequence[int], output_size: int, end: int) -> np.ndarray:
    """The fields of `Packed`, from `tokens` to `seams`, for one sentence."""
    columns = []
    last, lead = len(lanes.pieces) - 1, len(start) - 1
    for lane, piece in enumerate(lanes.pieces):
        words, size = target[piece.start : piece.stop].tolist(), len(piece) + 1
        labels, origins = [*words, end if lane == last else output_size + END], [*piece, NOWHERE]
        if lane == lanes.repeat:
            labels, origins = [*[IGNORED] * len(words), output_size + DELETE], [NOWHERE] * size
        elif lane > 0:
            origins[0] = NOWHERE  # The teacher would also offer words that belong to the lane before.
        own_cut = size if lane == last else size // 2 if lane else 0
        seams = [lane] * own_cut + [lane + 1] * (size - own_cut)
        before = [NOWHERE] * lead
        row = [*start, *words], [lane] * (lead + size), range(lead + size), [IGNORED] * lead + labels
        columns.append(np.array([*row, before + origins, [0] * lead + seams]))
    return np.concatenate(columns, 1)


@dataclass(frozen=True)
class Packed:
    """Each array is [batch, queries]."""

    rows: Sequence[Lanes]
    real: np.ndarray
    tokens: np.ndarray
    lanes: np.ndarray
    positions: np.ndarray
    labels: np.ndarray
    origins: np.ndarray  # Where in the unsplit labels the teacher predicts the same thing, or NOWHERE.
    seams: np.ndarray  # The nearest cut, named by the lane that follows it.

    @classmethod
    def of(cls, model: AbreastForTranslation, rows: Sequence[Lanes], targets: Sequence[np.ndarray]) -> Self:
        config = model.config
        start, end = SegmentSettings(**config.segments or {}).start, config.eos_token_id
        packed = [_pack_row(*row, start, config.output_size, end) for row in zip(rows, targets, strict=True)]
        fillers = 0, 0, 0, IGNORED, NOWHERE, 0
        padded = [pad([row[i] for row in packed], filler) for i, filler in enumerate(fillers)]
        return cls(rows, padded[0][1], *(values for values, _ in padded))

    def decode(
        self, model: AbreastForTranslation, states: Tensor, transformed: Tensor, mask: np.ndarray, narrow: bool = False
    ) -> Tensor:
        """The decoder's states for all lanes at once, given the encoder's before and after any domain's layer."""
        assert model.segments is not None
        settings = SegmentSettings(**model.config.segments or {})
        model.check_length(self.positions.max() + 1, "target")
        phases, most = layout.phases(self.positions, len(settings.start)), self.lanes.max() + 1
        features = np.zeros((len(mask), most, 2 * settings.max_segments), np.float32)
        starts = np.zeros((len(mask), most), np.int64)
        cross = np.empty((*self.tokens.shape, mask.shape[1]), np.int64)
        for i, row in enumerate(self.rows):
            count = len(row.pieces)
            features[i, :count] = layout.lane_features(count, settings.max_segments)
            cross[i] = layout.cross_relations(mask[i], count, row.edges)[phases[i], self.lanes[i]]
            if row.edges is not None:
                starts[i, :count] = row.edges[:-1]

        *sides, later = gather_anchors(states, starts)
        by_lane = model.segments.offsets(model.tensor(features).to(states.dtype), [*sides, model.tensor(later)])
        offsets = torch.cat(by_lane, 1)[torch.arange(len(mask))[:, None], self.lanes + most * (phases > 0)]
        places = self.lanes, self.positions
        own = layout.lane_relations(model.config, len(settings.start), places, places) * self.real[:, None, :]
        queries = Queries(*map(model.tensor, (self.tokens, self.positions, own, cross)))._replace(offsets=offsets)
        return model.decode(queries, model.remember(transformed, segmented=True, narrow=narrow), narrow=narrow)[0]
