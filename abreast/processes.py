"""Sharing work among the processes that `torchrun` or `accelerate launch` started. Alone, a process does it all."""

import atexit
import os
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import distributed


def join(device: str | None) -> str | None:
    """Joins the other processes, if there are any, and returns this one's device."""
    if int(os.environ.get("WORLD_SIZE", 1)) < 2:
        return device
    from accelerate import PartialState

    on_cpu = device == "cpu" or not torch.accelerator.is_available()
    atexit.register((state := PartialState(cpu=on_cpu)).destroy_process_group)
    return "cpu" if on_cpu else str(state.device)


def count() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def is_main() -> bool:
    return count() == 1 or distributed.get_rank() == 0


def from_main[Result](work: Callable[[], Result]) -> Result:
    """What `work` gives in the main process, which alone runs it. The others may not see its files."""
    results: list[Any] = [work() if is_main() else None]
    if count() > 1:
        distributed.broadcast_object_list(results)
    return results[0]


def spread[Item, Result](work: Callable[[list[Item]], Sequence[Result]], items: Sequence[Item]) -> list[Result]:
    """A result for each item, in order, in every process. All must call it with the same items."""
    if (size := count()) == 1:
        return list(work(list(items)))
    # Taking turns, and not runs, evens out a corpus whose sentences grow longer or change domain.
    own = list(items[distributed.get_rank() :: size])
    shares: list[Any] = [None] * size
    distributed.all_gather_object(shares, list(work(own)) if own else [])
    return [shares[index % size][index // size] for index in range(len(items))]
