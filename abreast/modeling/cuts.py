"""Where to cut a source into spans: as evenly as it pays to, where a cut is least likely to harm the translation."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from torch import Tensor

from ..tokenization.segments import word_edges
from .network import Network
from .segments import CROSSING, DEPARTURE, LOG_LENGTH, SegmentSettings

_LIMITS = np.linspace(0, 1, 20)  # The lengths tried for the longest span, as powers of K.
_MAX_CANDIDATES = 64
_RISK_FLOOR = 0.05  # Even a safe cut costs a lane.
_EVENNESS = 0.1  # Lengths are guesses, so a span near the longest may turn out the longest.


def score_cuts(network: Network, previous: Tensor, states: Tensor) -> Tensor:
    """A stage: the cut scorer's output, given `states[:, previous_tokens(width)]` and `states`."""
    assert network.segments is not None and network.segments.cut_scorer is not None
    return network.segments.cut_scorer(previous, states)


def previous_tokens(width: int) -> np.ndarray:
    return np.maximum(np.arange(width) - 1, 0)


def source_words(source: np.ndarray, word_starts: np.ndarray, settings: SegmentSettings) -> np.ndarray:
    return word_edges(source, word_starts, len(settings.source_lead), len(settings.source_tail))


@dataclass(frozen=True)
class Boundaries:
    """One source's word boundaries, from before its first word to after its last."""

    risks: np.ndarray
    reach: np.ndarray  # How many target tokens the words before each are expected to become.

    @classmethod
    def from_scores(cls, scores: np.ndarray) -> Self:
        """From the cut scorer's rows for the words' first tokens."""
        chances = 0.5 + 0.5 * np.tanh(scores / 2)
        risks = _RISK_FLOOR + (chances[:, CROSSING] + chances[:, DEPARTURE]) / 2
        lengths = np.exp(np.clip(scores[:, LOG_LENGTH], -3, 5))
        return cls(np.concatenate([risks, [0]]), np.concatenate([[0], lengths.cumsum()]))

    def _candidates(self) -> np.ndarray:
        """Both ends, and the safest boundary of each stretch."""
        words = len(self.risks) - 1
        if words <= _MAX_CANDIDATES:
            return np.arange(words + 1)
        stretches = np.array_split(np.arange(1, words), _MAX_CANDIDATES)
        return np.array([0, *(stretch[self.risks[stretch].argmin()] for stretch in stretches), words])

    def plan(self, spans: int, price: float, exact: bool = False) -> np.ndarray:
        """The boundaries, both ends included, that minimise the longest span plus `price` times the cuts' risks.

        They make at most `spans` spans, or with `exact` just that many, for which there must be as many words.
        """
        places = self._candidates()
        reach, total = self.reach[places], self.reach[-1]
        lengths = reach[:, None] - reach  # [to, from]
        costs = np.where(lengths > 0, price * self.risks[places, None] + _EVENNESS / total * lengths**2, np.inf)
        if not exact:
            np.fill_diagonal(costs, 0)
        limits = total * (1 + 1e-6) / spans**_LIMITS
        costs = np.where(lengths <= limits[:, None, None], costs, np.inf)

        cheapest = [costs[:, :, 0]]  # For each number of spans, [limits, to]
        for _ in range(spans - 2):
            cheapest.append((cheapest[-1][:, None] + costs).min(2))
        limit = (limits + (cheapest[-1] + costs[:, -1]).min(1)).argmin()
        path = [len(places) - 1]
        for reached in reversed(cheapest[: spans - 1]):
            path.append((reached[limit] + costs[limit, path[-1]]).argmin())
        return places[sorted({0, *path})]
