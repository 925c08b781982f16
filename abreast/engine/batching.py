"""Sentences of like length in batches, and batches on all cores."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import TypeVar

from tqdm import tqdm

from ..modeling.backend import Backend
from .backend import OnnxBackend

Result = TypeVar("Result")

# For each sentence that a batch may hold. It keeps a batch of long sentences within the memory of an ordinary one.
_TOKENS_PER_SENTENCE = 48


def make_batches(lengths: Sequence[int], batch_size: int, workers: int = 1) -> list[list[int]]:
    """Indices into `lengths`, longest first. No batch has much more than one worker's share of the tokens."""
    batches: list[list[int]] = []
    # The longest sentence counts twice: its batch takes the most steps, and a step has a cost of its own.
    done = max(lengths, default=0)
    total, share = done + sum(lengths) + 1, 0
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        last = batches[-1] if batches else []
        has_room = (
            0 < len(last) < batch_size and (len(last) + 1) * lengths[last[0]] <= batch_size * _TOKENS_PER_SENTENCE
        )
        before, share = share, workers * (done + lengths[index] // 2) // total
        done += lengths[index]
        if has_room and share == before:
            last.append(index)
        else:
            batches.append([index])
    return batches


def share_cores(backend: Backend, batches: Sequence[list[int]]) -> tuple[Backend, int]:
    """The back end for these batches, and how many to run at once: on the engine one a core, if there are enough."""
    if isinstance(backend, OnnxBackend) and len(batches) >= 2 * backend.threads:
        return backend.single_threaded(), backend.threads
    return backend, 1


def run_batches(
    work: Callable[[list[int]], Sequence[Result]],
    batches: Sequence[list[int]],
    workers: int = 1,
    description: str | None = None,
) -> list[Result]:
    """The results of `work` for every index, in the order of the indices. With a `description`, it shows progress."""
    bar = tqdm(desc=description, total=sum(map(len, batches)), unit=" rows", delay=2) if description else None
    waiting = deque(batches)
    results: dict[int, Result] = {}

    def serve(worker: int) -> None:
        # Half the workers start from the short end, so that the largest caches are not all held at once.
        take = waiting.pop if worker % 2 else waiting.popleft
        try:
            while True:
                try:
                    batch = take()
                except IndexError:
                    return
                results.update(zip(batch, work(batch), strict=True))
                if bar is not None:
                    bar.update(len(batch))
        finally:
            waiting.clear()  # After an error or Ctrl-C, the others stop too.

    with ThreadPoolExecutor(workers) as pool, nullcontext() if bar is None else bar:
        others = [pool.submit(serve, worker) for worker in range(1, workers)]
        serve(0)
        for other in others:
            other.result()
    return [results[i] for i in range(len(results))]
