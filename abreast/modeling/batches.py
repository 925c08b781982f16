"""Sentences of like length in batches."""

from collections.abc import Sequence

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
