"""The stages of translating, and the back ends that run them for a search.

A stage is a function of the network and of tensors, which may be nested in tuples and lists. The torch back end calls
it; the engine exports it, once, and runs the graph. Options that are not tensors are passed by keyword.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from . import relations
from .domains import GENERAL, adapt, in_domains, transform
from .network import Network, Queries
from .operations import KeysValues
from .packing import Packing

Stage = Callable[..., Any]
Array = Any  # A back end's own kind: a NumPy array or a tensor.

# Vector kernels sum in an order that depends on the length modulo their width. Padding every source to a multiple of
# it makes a sentence's arithmetic the same, to the bit, whatever its batch-mates are.
SOURCE_MULTIPLE = 8


def encode(network: Network, tokens: Tensor, positions: Tensor, layout: Tensor, packing: Packing) -> Tensor:
    return network.encode(network.embedding(tokens), positions, layout, packing)


def remember(network: Network, states: Tensor, *, segmented: bool, narrow: bool) -> list[KeysValues]:
    return network.remember(states, segmented, narrow)


def step(
    network: Network, queries: Queries, memory: list[KeysValues], past: list[KeysValues], *, narrow: bool
) -> tuple[Tensor, list[KeysValues]]:
    return network.decode(queries, memory, past, narrow=narrow)


def predict(network: Network, states: Tensor, *, segmented: bool) -> Tensor:
    return torch.log_softmax(network.project(states, segmented), -1, dtype=torch.float32)


def normalize(network: Network, scores: Tensor) -> Tensor:
    return torch.log_softmax(scores, -1)


def pad(rows: Sequence[Sequence[int] | np.ndarray], value: int, multiple: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The rows as one array, and the mask of their real tokens."""
    lengths = np.array([len(row) for row in rows])
    mask = np.arange(-(-lengths.max() // multiple) * multiple) < lengths[:, None]
    tokens = np.full(mask.shape, value, np.int64)
    tokens[mask] = np.concatenate(rows)
    return tokens, mask


def unpad(tokens: Tensor, mask: Tensor | None, value: int) -> list[list[int]]:
    """Each row's real tokens: those of the mask or, without one, all but the padding `value`."""
    real = tokens != value if mask is None else mask.bool()
    return [row[kept].tolist() for row, kept in zip(tokens, real, strict=True)]


class Encoded(NamedTuple):
    """A batch of sources after the shared encoder."""

    states: Array
    mask: np.ndarray  # Of the real tokens.
    domains: Sequence[int]

    def real_states(self) -> list[Array]:
        return [states[:length] for states, length in zip(self.states, self.mask.sum(1).tolist(), strict=True)]


class Backend(ABC):
    def __init__(self, network: Network) -> None:
        self.network = network
        self.config = network.config

    @abstractmethod
    def run(self, stage: Stage, *inputs: Any, **options: Any) -> Any:
        """The stage's result in this back end's arrays. The inputs may be those, or NumPy arrays."""

    @abstractmethod
    def numpy(self, array: Array) -> np.ndarray: ...

    @abstractmethod
    def concatenate(self, arrays: list[Array]) -> Array: ...

    @abstractmethod
    def best(self, scores: Array, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The `count` highest scores along the last axis, in any order, and their columns."""

    def encode(self, sources: Sequence[Sequence[int]], domains: Sequence[int] | None = None) -> Encoded:
        tokens, mask = pad(sources, self.config.pad_token_id, SOURCE_MULTIPLE)
        return Encoded(self.encode_padded(tokens, mask), mask, domains or [GENERAL] * len(sources))

    def encode_padded(self, tokens: np.ndarray, mask: np.ndarray) -> Array:
        real = tokens[mask][:, None], relations.source_positions(mask)[mask][:, None]
        return self.run(encode, *real, relations.encoder_relations(self.config, mask), Packing.of(mask))

    def regroup(self, states: list[Array], domains: Sequence[int]) -> Encoded:
        """One batch from the `real_states` of sentences that were encoded in any batches."""
        ends = np.cumsum([0, *map(len, states)])
        places, mask = pad([*map(np.arange, ends[:-1], ends[1:], strict=True)], 0, SOURCE_MULTIPLE)
        return Encoded(self.concatenate(states)[places], mask, domains)

    def transform(self, encoded: Encoded) -> Array:
        """The states that the decoder reads: each row's, after its domain's transformation."""
        if max(encoded.domains) == GENERAL:
            return encoded.states
        layout = relations.encoder_relations(self.config, encoded.mask)
        return in_domains(partial(self.run, transform), encoded.domains, encoded.states, layout)

    def adapt(self, states: Array, domains: Sequence[int]) -> Array:
        return in_domains(partial(self.run, adapt), domains, states)


class TorchBackend(Backend):
    @torch.no_grad()
    def run(self, stage: Stage, *inputs: Any, **options: Any) -> Any:
        return stage(self.network, *tree_map_only(np.ndarray, self._tensor, inputs), **options)

    def _tensor(self, array: np.ndarray) -> Tensor:
        weight = self.network.embedding.weight
        return torch.tensor(array, device=weight.device, dtype=weight.dtype if array.dtype.kind == "f" else None)

    def numpy(self, array: Tensor) -> np.ndarray:
        return (array.float() if array.is_floating_point() else array).cpu().numpy()

    def concatenate(self, arrays: list[Tensor]) -> Tensor:
        return torch.cat(arrays)

    def best(self, scores: Tensor, count: int) -> tuple[np.ndarray, np.ndarray]:
        values, columns = scores.topk(count)
        return self.numpy(values), self.numpy(columns)
