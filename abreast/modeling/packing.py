"""Real tokens without their padding, so that only attention pays for a rectangle."""

from typing import Any, NamedTuple, Self

import numpy as np
from torch import Tensor

from .operations import take_places


class Packing(NamedTuple):
    """Maps between [batch, length, width] states and the [tokens, 1, width] ones of their real tokens."""

    padded_places: Any  # [tokens, 1, 2]
    packed_places: Any  # [batch, length, 2]. Padding repeats some token, so the relations must hide it.

    @classmethod
    def of(cls, mask: np.ndarray) -> Self:
        padded, packed = np.array(mask.nonzero(), np.int64).T.copy(), np.zeros((*mask.shape, 2), np.int64)
        packed[mask, 0] = np.arange(len(padded))
        return cls(padded[:, None], packed)

    @property
    def rows(self) -> Any:
        """Each token's row of the batch."""
        return self.padded_places[:, 0, 0]


def pack(states: Tensor, packing: Packing | None) -> Tensor:
    return states if packing is None else take_places(states, packing.padded_places)


def spread(states: Tensor, packing: Packing | None) -> Tensor:
    return states if packing is None else take_places(states, packing.packed_places)
