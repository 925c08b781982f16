"""How much a translation owes to its source. One that the model would write anyway is invented."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from . import relations
from .backend import Backend
from .decoding import Decoding
from .network import Queries
from .search_settings import SearchSettings

_SCORED = 24  # These first tokens tell as much as all of them would.


def blind_score(
    backend: Backend,
    source: Sequence[int],
    blank: Sequence[int],
    target: Sequence[int],
    settings: SearchSettings,
    domain: int,
) -> float:
    """The mean log-probability of `target`'s tokens if the model reads `blank`. `source` only gives the shortlist."""
    decoding = Decoding(backend, [source], replace(settings, num_segments=1), backend.encode([blank], [domain]))
    wanted = [*target, settings.ends[0]][:_SCORED]
    fed = np.array([[*settings.start, *wanted[:-1]]])
    states = decoding.advance(Queries(fed, *relations.left_to_right(backend.config, decoding.mask, fed.shape[1])))
    return decoding.log_probabilities(states[:, -len(wanted) :], np.array([wanted])).mean().item()
