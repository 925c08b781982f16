"""A batch of sentences part-way through decoding: what every search drives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import backend as stages
from .backend import Array, Backend, Encoded
from .network import Queries
from .search_settings import SearchSettings
from .segments import DELETE, END
from .shortlist import Candidates

Bans = tuple[np.ndarray, np.ndarray, np.ndarray]  # Rows, lanes and tokens that a step may not choose.


@dataclass
class Segment:
    """What one lane wrote, a token a step. `scores` has their log-probabilities, and then that of its ending."""

    tokens: list[int]
    scores: list[float]
    span: tuple[int, int] | None = None  # The source tokens that it was to translate.
    deleted: bool = False
    capped: bool = False


@dataclass
class Hypothesis:
    """A search's result. `tokens` has neither the start tokens nor the end token."""

    tokens: list[int]
    score: float  # The summed log-probability, over the length to the power of the length penalty.
    capped: bool = False  # It reached its length limit, and so may be unfinished.
    segments: list[Segment] | None = None  # As they were written, if the sentence was cut.
    guard: str | None = None  # "repaired", "redone" left to right, or "kept" because the redo was worse.
    source_states: Array | None = field(default=None, compare=False, repr=False)  # The encoder's, for aligning.


class Decoding:
    """Each sentence is one row, with one cache that all its lanes (beams or segments) share.

    The relations decide what a lane sees of that cache, so beams never reorder it.
    """

    def __init__(
        self,
        backend: Backend,
        sources: Sequence[Sequence[int]],
        settings: SearchSettings,
        encoded: Encoded,
        narrow: bool = False,
    ) -> None:
        self.backend = backend
        self.settings = settings
        self.segmented = segmented = settings.num_segments > 1
        self.narrow = narrow
        self.states, self.mask, self.domains = encoded
        self.memory = backend.run(stages.remember, backend.transform(encoded), segmented=segmented, narrow=narrow)
        self.past = [(keys[:, :, :0], values[:, :, :0]) for keys, values in self.memory]
        self.sentences = np.arange(len(sources))  # Which sentence each remaining row is.
        self.owners: Any = slice(None)  # The row of each of the last step's states.
        self.candidates = None
        # Forbidding tokens pushes the model to rare ones, which a shortlist may lack.
        if settings.shortlist and not (settings.suppressed or settings.min_tokens or settings.no_repeat_ngram_size):
            markers = [backend.config.output_size + marker for marker in (END, DELETE) if segmented]
            self.candidates = Candidates(backend, settings.shortlist, sources, markers)

    def advance(self, queries: Queries) -> Array:
        """Feeds the queries, and returns the decoder's states for them."""
        states, self.past = self.backend.run(stages.step, queries, self.memory, self.past, narrow=self.narrow)
        if queries.packing is None:
            return self.backend.adapt(states, self.domains)
        self.owners = queries.packing.rows
        return self.backend.adapt(states, [self.domains[row] for row in self.owners.tolist()])

    def choose(self, states: Array, count: int = 1, bans: Bans | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The log-probabilities and ids of the `count` best next tokens, in any order: [rows, lanes, count]."""
        if self.candidates is not None and bans is None:
            return self.candidates.choose(states, count, self.owners)
        scores = self.backend.run(stages.predict, states, segmented=self.segmented)
        if self.settings.suppressed:
            scores[..., list(self.settings.suppressed)] = -np.inf
        if bans is not None:
            scores[bans] = -np.inf
        if self.settings.renormalize:
            scores = self.backend.run(stages.normalize, scores)
        return self.backend.best(scores, min(count, scores.shape[-1]))

    def log_probabilities(self, states: Array, tokens: np.ndarray) -> np.ndarray:
        """Of the given [rows, lanes] next tokens."""
        if self.candidates is not None:
            return self.candidates.log_probabilities(states, tokens)
        scores = self.backend.numpy(self.backend.run(stages.predict, states, segmented=self.segmented))
        return np.take_along_axis(scores, tokens[..., None], -1)[..., 0]

    def drop_finished(self, running: np.ndarray) -> np.ndarray | None:
        """Drops the rows that are not `running`. If there were any, returns the rows that stay, in their new order."""
        count = np.count_nonzero(running)
        if count == len(running):
            return None
        # The last rows fill the gaps, so that the rest of the cache is not copied.
        rows = np.arange(count)
        rows[~running[:count]] = count + np.flatnonzero(running[count:])
        moves = [(gap, row) for gap, row in enumerate(rows.tolist()) if gap != row]

        def shrink(array: Array) -> Array:
            for gap, row in moves:
                array[gap] = array[row]
            return array[:count]

        self.memory = [(shrink(keys), shrink(values)) for keys, values in self.memory]
        self.past = [(shrink(keys), shrink(values)) for keys, values in self.past]
        self.mask, self.sentences = self.mask[rows], self.sentences[rows]
        self.domains = [self.domains[row] for row in rows.tolist()]
        if self.candidates is not None:
            self.candidates.keep(rows)
        return rows
