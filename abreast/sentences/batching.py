"""Sentences of like length in batches, and batches on all cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

# For each sentence that a batch may hold. It keeps a batch of long sentences within the memory of an ordinary one.
_TOKENS_PER_SENTENCE = 64


def make_batches(lengths: Sequence[int], batch_size: int) -> list[list[int]]:
    """Indices into `lengths`, longest first."""
    batches: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        last = batches[-1] if batches else []
        if 0 < len(last) < batch_size and (len(last) + 1) * lengths[last[0]] <= batch_size * _TOKENS_PER_SENTENCE:
            last.append(index)
        else:
            batches.append([index])
    return batches


def run_batches(
    work: Callable[[list[int]], Sequence[Result]], batches: Sequence[list[int]], workers: int = 1
) -> list[Result]:
    """The results of `work` for every index, in the order of the indices."""
    if workers == 1:
        done = [*map(work, batches)]
    else:
        pool = ThreadPoolExecutor(workers)
        try:
            done = [*pool.map(work, batches)]
        finally:
            pool.shutdown(cancel_futures=True)  # So that an error or Ctrl-C does not wait for the rest.
    results = {
        i: result for batch, part in zip(batches, done, strict=True) for i, result in zip(batch, part, strict=True)
    }
    return [results[i] for i in range(len(results))]
