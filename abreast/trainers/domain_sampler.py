"""The order in which a multi-domain corpus is trained on."""

from collections.abc import Iterator, Sequence

import numpy as np

from .collator import SimilarLengths


def sampling_counts(sizes: np.ndarray, power: float) -> np.ndarray:
    """How many rows of each domain an epoch draws: as many in all as there are, by each one's share to the `power`."""
    weights = sizes.astype(float) ** power
    return np.diff(np.rint(np.cumsum(weights) / weights.sum() * sizes.sum()).astype(int), prepend=0)


class DomainSampler(SimilarLengths):
    """Repeats the small domains' rows and thins out the large ones'. An update has rows of one domain."""

    def __init__(
        self, domains: Sequence[str], power: float, lengths: Sequence[tuple[int, int]], update_size: int, seed: int
    ) -> None:
        super().__init__(lengths, update_size, seed)
        names = np.array(domains)
        shuffle = np.random.default_rng(seed).permutation
        self.rows = [shuffle(np.flatnonzero(names == name)) for name in np.unique(names)]
        self.counts = sampling_counts(np.array([*map(len, self.rows)]), power)

    def __iter__(self) -> Iterator[int]:
        random = np.random.default_rng([self.seed, self.epoch])
        # Each epoch goes on where the last one stopped, so no row comes twice before all have come once.
        drawn = [
            rows.take(np.arange(self.epoch * count, (self.epoch + 1) * count), mode="wrap")
            for rows, count in zip(self.rows, self.counts, strict=True)
        ]
        updates, rests = zip(*(self.group(random.permutation(rows)) for rows in drawn), strict=True)
        return iter(np.concatenate([random.permutation(np.concatenate(updates)).ravel(), *rests]).tolist())
