"""What the commands share: opening the pipeline, and reading input a window at a time."""

import select
import sys
from argparse import Namespace
from collections.abc import Iterator, Sized
from typing import Any, TypeVar

import torch
import transformers

from ..pipeline import TranslationPipeline

Line = TypeVar("Line", bound=Sized)

# Enough lines to sort into even batches, and few enough characters to keep memory flat.
_WINDOW_LINES = 2048
_WINDOW_CHARACTERS = 300_000


def delay_progress_bars() -> None:
    """Transformers' bars then show only for work that takes a while, and an error stands alone."""
    transformers.logging.set_tqdm_hook(lambda make, args, options: make(*args, **{"delay": 3, **options}))


def open_pipeline(arguments: Namespace) -> TranslationPipeline:
    if arguments.device is not None:
        try:
            torch.empty(0, device=arguments.device)
        except (RuntimeError, AssertionError) as error:
            raise ValueError(f"Cannot use the device {arguments.device!r}: {error}") from None
    return transformers.pipeline("translation", model=arguments.model, engine=arguments.engine, device=arguments.device)


def search_options(arguments: Namespace) -> dict[str, Any]:
    """The flags of `add_model` and `add_search`, as the pipeline's options."""
    options = {name: getattr(arguments, name) for name in ("src_lang", "tgt_lang", "prefix", "shortlist", "batch_size")}
    return options | {"num_segments": arguments.segments, "num_beams": arguments.beams}


def windows(lines: Iterator[Line], from_stdin: bool) -> Iterator[list[Line]]:
    """Groups of lines. A pause in standard input ends one, so that a person or a program gets each answer at once."""
    window: list[Line] = []
    characters = 0
    for line in lines:
        window.append(line)
        characters += len(line)
        if len(window) == _WINDOW_LINES or characters >= _WINDOW_CHARACTERS or (from_stdin and _stdin_pauses()):
            yield window
            window, characters = [], 0
    if window:
        yield window


def _stdin_pauses() -> bool:
    try:
        return not select.select([sys.stdin], [], [], 0)[0]
    except OSError:  # Windows cannot tell for a pipe.
        return sys.stdin.isatty()
