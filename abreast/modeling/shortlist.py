"""An output shortlist: each sentence is decoded over the commonest tokens and its own likely ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import xxhash
from torch import Tensor

from .addons import Addon, find_bundled, load_addon, save_addon
from .backend import SOURCE_MULTIPLE, Array, Backend, pad
from .network import Network
from .operations import select_outputs, selected_linear
from .relations import HIDDEN_BIAS

ADDON_KIND = "shortlist"

_ARRAYS = ("common", "offsets", "targets")


@dataclass(frozen=True, eq=False, repr=False)
class Shortlist:
    """Source token s brings in `targets[offsets[s]:offsets[s + 1]]`, none of which is in `common`.

    `direction` is how the model is told the languages that it was made for: see `direction_of`.
    """

    common: np.ndarray
    offsets: np.ndarray
    targets: np.ndarray
    direction: list[list[int]]

    @cached_property
    def _digest(self) -> str:
        return xxhash.xxh3_64(b"".join(getattr(self, name).tobytes() for name in _ARRAYS)).hexdigest()

    def __repr__(self) -> str:
        return self._digest  # It names the engine's graph.

    def extra_tokens(self, source: Sequence[int]) -> np.ndarray:
        offset = self.offsets.item  # Plain ints: mypy takes minutes over a slice by array elements.
        return np.unique(np.concatenate([self.targets[offset(token) : offset(token + 1)] for token in source]))

    def save(self, path: str | Path, network: Network) -> None:
        tensors = {name: torch.from_numpy(getattr(self, name)).int() for name in _ARRAYS}
        save_addon(path, network, ADDON_KIND, tensors, {"direction": self.direction})

    @classmethod
    def _from_addon(cls, addon: Addon) -> Self:
        common, offsets, targets = (addon.tensors[name].long().numpy() for name in _ARRAYS)
        return cls(common, offsets, targets, addon.settings["direction"])

    @classmethod
    def load(cls, path: str | Path, network: Network, direction: list[list[int]]) -> Self:
        shortlist = cls._from_addon(load_addon(path, network, ADDON_KIND))
        if shortlist.direction != direction:
            raise ValueError(f"The shortlist {path} was made for other languages.")
        return shortlist

    @classmethod
    def bundled(cls, network: Network, direction: list[list[int]]) -> Self | None:
        addons = (addon for addon in find_bundled(network, ADDON_KIND) if addon.settings["direction"] == direction)
        return next(map(cls._from_addon, addons), None)


def direction_of(pair: Any) -> list[list[int]]:
    """The tokens that tell the model a `LanguagePair`'s languages."""
    return [list(pair.source_lead), list(pair.source_tail), list(pair.start)]


def select(network: Network, union: Tensor) -> list[Tensor]:
    return select_outputs(union, network.output_weight(), network.output_bias)


def predict(
    network: Network,
    states: Tensor,
    union: list[Tensor],
    own: Tensor,
    padding: Tensor,
    *,
    segmented: bool,
    shortlist: Shortlist,
) -> Tensor:
    """Log-probabilities over the common tokens, the segments' markers, and each row's `own` columns of `union`."""
    common = network.project(states, segmented, torch.from_numpy(shortlist.common).to(network.device))
    extra = torch.gather(selected_linear(states, union), 2, own) + padding
    return torch.log_softmax(torch.cat([common, extra], -1), -1, dtype=torch.float32)


class Candidates:
    """A batch's shortlists. A sentence's columns do not depend on the other sentences."""

    def __init__(
        self, backend: Backend, shortlist: Shortlist, sources: Sequence[Sequence[int]], markers: Sequence[int]
    ) -> None:
        self.backend, self.shortlist, self.segmented = backend, shortlist, bool(markers)
        # One padded column keeps the arrays from being empty.
        extra, mask = pad([np.append(shortlist.extra_tokens(source), 0) for source in sources], 0, SOURCE_MULTIPLE)
        mask[np.arange(len(mask)), mask.sum(1) - 1] = False
        union, own = np.unique(extra, return_inverse=True)
        self.union = backend.run(select, union)
        self.own, self.padding = own.reshape(extra.shape)[:, None], np.float32(HIDDEN_BIAS) * ~mask[:, None]
        shared = np.concatenate([shortlist.common, np.array(markers, np.int64)])
        self.tokens = np.concatenate([np.tile(shared, (len(sources), 1)), extra], 1)
        self.rows = np.arange(len(sources))[:, None, None]

    def _predict(self, states: Array, rows: slice | np.ndarray) -> Array:
        """`rows` says whose the `states` are."""
        own, padding = self.own[rows].repeat(states.shape[1], 1), self.padding[rows]
        options = {"segmented": self.segmented, "shortlist": self.shortlist}
        return self.backend.run(predict, states, self.union, own, padding, **options)

    def choose(self, states: Array, count: int, rows: slice | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, columns = self.backend.best(self._predict(states, rows), count)
        return scores, self.tokens[self.rows[rows], columns]

    def log_probabilities(self, states: Array, tokens: np.ndarray) -> np.ndarray:
        scores = self.backend.numpy(self._predict(states, slice(None)))
        return scores.max(-1, where=self.tokens[self.rows[:, 0]] == tokens[..., None], initial=-np.inf)

    def keep(self, rows: np.ndarray) -> None:
        self.own, self.padding, self.rows = self.own[rows], self.padding[rows], self.rows[rows]
