"""Pads tokenized pairs into a batch, and orders pairs so that little of a batch is padding."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import Sampler

from ..modeling.backend import pad
from ..modeling.model import IGNORED

_BATCHES_SORTED_TOGETHER = 500
_TARGET_BAND = 3  # Targets within this many tokens count as equally long, and are sorted by their sources.


@dataclass(frozen=True)
class PairCollator:
    """Takes `input_ids`, and any `labels`, `domain` and `links`. Links stay a list of [links, 2] arrays."""

    pad_token_id: int

    def __call__(self, examples: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        tokens, mask = pad([example["input_ids"] for example in examples], self.pad_token_id)
        batch: dict[str, Any] = {"input_ids": torch.from_numpy(tokens), "attention_mask": torch.from_numpy(mask).long()}
        if "labels" in examples[0]:
            batch["labels"] = torch.from_numpy(pad([example["labels"] for example in examples], IGNORED)[0])
        if "domain" in examples[0]:
            batch["domain"] = [example["domain"] for example in examples]
        if "links" in examples[0]:
            batch["links"] = [np.array(example["links"], np.int64).reshape(-1, 2) for example in examples]
        return batch


class SimilarLengths(Sampler[int]):
    """Updates of similar lengths, in random order. Unlike the stock sampler's, the order survives a resume.

    `lengths` has each pair's source length and target length.
    """

    def __init__(self, lengths: Sequence[tuple[int, int]], update_size: int, seed: int) -> None:
        self.lengths, self.update_size, self.seed = np.asarray(lengths), update_size, seed
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.lengths)

    def group(self, shuffled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """These pairs as [updates, update size], and the few that are left over."""
        whole, rest = np.split(shuffled, [len(shuffled) - len(shuffled) % self.update_size])
        pools = np.arange(len(whole)) // (self.update_size * _BATCHES_SORTED_TOGETHER)
        sources, bands = self.lengths[whole, 0], self.lengths[whole, 1] // _TARGET_BAND
        # Every other band runs backwards, so that an update that straddles two has similar sources too.
        return whole[np.lexsort((sources * (-1) ** bands, bands, pools))].reshape(-1, self.update_size), rest

    def __iter__(self) -> Iterator[int]:
        random = np.random.default_rng([self.seed, self.epoch])
        updates, rest = self.group(random.permutation(len(self)))
        return iter([*random.permutation(updates).ravel().tolist(), *rest.tolist()])
