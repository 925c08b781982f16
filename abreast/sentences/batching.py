"""Sentences of like length in batches, and batches on all cores."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

# For each sentence that a batch may hold. It keeps a batch of long sentences within the memory of an ordinary one.
_TOKENS_PER_SENTENCE = 48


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
        finally:
            waiting.clear()  # After an error or Ctrl-C, the others stop too.

    with ThreadPoolExecutor(workers) as pool:
        others = [pool.submit(serve, worker) for worker in range(1, workers)]
        serve(0)
        for other in others:
            other.result()
    return [results[i] for i in range(len(results))]
