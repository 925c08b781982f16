"""Batches on all cores."""

import math
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

from tqdm import tqdm

from ..modeling.backend import Backend
from .backend import OnnxBackend


def share_cores(backend: Backend, batches: Sequence[list[int]]) -> tuple[Backend, int]:
    """The back end for these batches, and how many to run at once: on the engine one a core, if there are enough."""
    if isinstance(backend, OnnxBackend) and len(batches) >= 2 * backend.threads:
        return backend.single_threaded(), backend.threads
    return backend, 1


def run_batches[Result](
    work: Callable[[list[int]], Sequence[Result]],
    batches: Sequence[list[int]],
    workers: int = 1,
    description: str | None = None,
    pooled: int = 1,
) -> list[Result]:
    """The results of `work` for every index, in the order of the indices. With a `description`, it shows progress.

    A call of `work` gets up to `pooled` batches as one, and fewer toward the end, so that the workers finish together.
    """
    bar = tqdm(desc=description, total=sum(map(len, batches)), unit=" rows", delay=2) if description else None
    waiting, lock = deque(batches), threading.Lock()
    results: dict[int, Result] = {}

    def serve(worker: int) -> None:
        # Half the workers start from the short end, so that the largest caches are not all held at once.
        take = waiting.pop if worker % 2 else waiting.popleft

        def next_batch() -> list[int]:
            with lock:
                count = min(pooled, math.ceil(len(waiting) / (2 * workers - 1)))
                return [index for _ in range(count) for index in take()]

        try:
            while batch := next_batch():
                results.update(zip(batch, work(batch), strict=True))
                if bar is not None:
                    bar.update(len(batch))
        finally:
            with lock:
                waiting.clear()  # After an error or Ctrl-C, the others stop too.

    with ThreadPoolExecutor(workers) as pool, nullcontext() if bar is None else bar:
        others = [pool.submit(serve, worker) for worker in range(1, workers)]
        serve(0)
        for other in others:
            other.result()
    return [results[i] for i in range(len(results))]
