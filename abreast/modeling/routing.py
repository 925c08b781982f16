"""Choosing a text's domain from its tokens alone.

Each domain keeps the counts of its training set's source tokens. So a domain that is added later brings its own share
of the router, and routing needs no pass through the network.
"""

from collections.abc import Iterable, Sequence

import numpy as np

FRAME = -1  # In place of the count of a token that surrounds every source, such as a prefix. It says nothing.

_BORROWED = 0.01  # The share of a domain's probability that follows the other domains' counts.
_GENERAL_UNSEEN = 0.35  # The share of general text's probability that is spread over the whole vocabulary.


def count_tokens(sources: Iterable[Sequence[int]], frame: Sequence[int], vocab_size: int) -> np.ndarray:
    counts = np.bincount(np.concatenate([*sources]), minlength=vocab_size)
    counts[list(frame)] = FRAME
    return counts


class Router:
    """Naive Bayes over the domains and one more class: a loose blend of them all, which wins where none fits."""

    def __init__(self, counts: np.ndarray) -> None:
        """`counts` is [domains, vocabulary]. A domain with none is never chosen."""
        in_frame, size = (counts == FRAME).any(0), counts.shape[1]
        counts = np.where(in_frame, 0, counts)
        totals = counts.sum(1, keepdims=True)
        shares = counts / np.maximum(totals, 1)
        blend = shares.sum(0) / max(np.count_nonzero(totals), 1)
        # Good and Turing: new tokens are as likely as those that were seen once.
        unseen = ((counts == 1).sum(1, keepdims=True) + 1) / (totals + 2)
        own = (1 - unseen) * ((1 - _BORROWED) * shares + _BORROWED * blend) + unseen / size
        general = (1 - _GENERAL_UNSEEN) * blend + _GENERAL_UNSEEN / size
        self._evidence = np.log(own / general).T * ~in_frame[:, None] * (totals.T > 0)

    def choose(self, tokens: Sequence[int], excluded: Sequence[int] = ()) -> int | None:
        """The likeliest domain's row, or None for general text."""
        evidence = self._evidence[list(tokens)].sum(0)
        evidence[list(excluded)] = 0
        return int(evidence.argmax()) if evidence.max(initial=0) > 0 else None
