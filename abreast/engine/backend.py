"""The back end that runs stages on ONNX Runtime, exporting each the first time that it is asked for."""

import copy
import math
import threading
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from ..modeling.backend import Backend, Stage
from ..modeling.domains import adapt
from ..modeling.network import Network
from .balance import output_balance
from .cache import ModelCache
from .identity import identify
from .precision import Precision
from .session import Session, flatten

# A step's matrices are too small to share out among more.
_MAX_THREADS = 8
# Tokens for each thread. The layers' inner results for so many stay in the processor's cache.
_ENCODED_AT_ONCE = 256
_BALANCE = "balance.npy"


class OnnxBackend(Backend):
    """Thread-safe. It uses as many threads as torch would, so `OMP_NUM_THREADS` limits both."""

    def __init__(self, network: Network, precision: Precision, cache: ModelCache | None = None) -> None:
        super().__init__(network)
        self.precision = precision
        self.cache = cache or ModelCache(identify(network))
        self.threads = self._all_threads = min(torch.get_num_threads(), _MAX_THREADS)
        self._sessions: dict[tuple[Any, ...], Session] = {}
        self._lock = threading.Lock()

    def single_threaded(self) -> Self:
        """A twin for callers that keep the cores busy with a batch each, which is faster than sharing out a step."""
        twin = copy.copy(self)
        twin.threads = 1
        return twin

    def run(self, stage: Stage, *inputs: Any, **options: Any) -> Any:
        arrays = flatten(inputs, [])
        key = stage, len(arrays), *options.items()
        if (session := self._sessions.get((*key, self.threads))) is None:
            with self._lock:
                if (session := self._sessions.get((*key, self.threads))) is None:
                    # Bulk work seldom goes back to single sentences. If it does, both forms stay loaded from then on.
                    self._sessions.pop((*key, self._all_threads), None)
                    session = self._sessions[*key, self.threads] = self._open(stage, inputs, len(arrays), options)
        return session(arrays)

    def _open(self, stage: Stage, inputs: Any, count: int, options: dict[str, Any]) -> Session:
        def build(folder: Path) -> None:
            from .export import export  # Only a build needs onnx, which is slow to import.

            export(self.network, stage, inputs, options, self.precision, self._output_balance, folder)

        settings = [f"{name}={value}".replace(" ", "") for name, value in options.items()]
        name = "-".join([stage.__module__.rpartition(".")[2], stage.__name__, str(count), *settings, self.precision])
        # An adapter is done before a second thread would wake.
        return Session(self.cache.entry(name, build), 1 if stage is adapt else self.threads, self.network)

    def _output_balance(self) -> np.ndarray:
        """Kept in the cache, since graphs that are built at different times must agree on it."""
        entry = self.cache.entry("balance", lambda folder: np.save(folder / _BALANCE, output_balance(self.network)))
        return np.load(entry / _BALANCE)

    def encode_padded(self, tokens: np.ndarray, mask: np.ndarray) -> np.ndarray:
        count = min(math.ceil(mask.size / (_ENCODED_AT_ONCE * self.threads)), len(mask))
        if count == 1:
            return super().encode_padded(tokens, mask)
        parts = np.array_split(tokens, count), np.array_split(mask, count)
        return np.concatenate([*map(super().encode_padded, *parts, strict=True)])

    def numpy(self, array: np.ndarray) -> np.ndarray:
        return array

    def concatenate(self, arrays: list[np.ndarray]) -> np.ndarray:
        return np.concatenate(arrays)

    def best(self, scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        rows = scores.reshape(-1, scores.shape[-1])
        index = np.arange(len(rows))
        values, columns = np.empty((len(rows), count), np.float32), np.empty((len(rows), count), np.int64)
        # For the few that a search wants, repeated arg-max beats a partition.
        for rank in range(count):
            columns[:, rank] = column = rows.argmax(1)
            values[:, rank] = rows[index, column]
            if rank + 1 < count:
                rows[index, column] = -np.inf
        return values.reshape(*scores.shape[:-1], count), columns.reshape(*scores.shape[:-1], count)
