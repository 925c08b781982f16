"""What the commands share: opening the pipeline, reading input a window at a time, and printing figures."""

import os
import select
import sys
from argparse import Namespace
from collections.abc import Iterator, Sized
from typing import Any

import torch
import transformers

from .. import processes
from ..files.columns import read_domain
from ..pipeline import TranslationPipeline
from ..sentences.translator import SentenceTranslator

Report = dict[str, dict[str, float]]  # Figures by name, for each thing that was measured.

# Enough lines to sort into even batches, and few enough characters to keep memory flat.
_WINDOW_LINES = 2048
_WINDOW_CHARACTERS = 300_000


def delay_progress_bars() -> None:
    """Transformers' bars then show only for work that takes a while, and an error stands alone."""
    transformers.logging.set_tqdm_hook(lambda make, args, options: make(*args, **{"delay": 3, **options}))


def join_processes(arguments: Namespace) -> None:
    """Under `torchrun` or `accelerate launch`, each process reads the whole input, and the first writes the output."""
    arguments.device = processes.join(arguments.device)
    if processes.count() > 1 and arguments.file in (None, "-"):
        raise ValueError("Several processes cannot share standard input: give a FILE.")
    if not processes.is_main():
        arguments.output = os.devnull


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
    return options | {"num_segments": arguments.segments, "domain": arguments.domain, "num_beams": arguments.beams}


def corpus_domains(corpus: Any, translate: SentenceTranslator) -> list[str | None] | None:
    """The corpus's "domain" column, where the model has domains and none was asked for. It must know each name."""
    if translate.domain is not None or "domain" not in corpus.column_names or not translate.domains.choice.names:
        return None
    names = [None if value in (None, "") else read_domain(value) for value in corpus["domain"][:]]
    return [translate.domains.resolve(name, [text]) for name, text in zip(names, corpus["source"][:], strict=True)]


def windows[Line: Sized](lines: Iterator[Line], from_stdin: bool) -> Iterator[list[Line]]:
    """Groups of lines. A pause in standard input ends one, so that a person or a program gets each answer at once."""
    window: list[Line] = []
    characters, shares = 0, processes.count()
    for line in lines:
        window.append(line)
        characters += len(line)
        is_full = len(window) == shares * _WINDOW_LINES or characters >= shares * _WINDOW_CHARACTERS
        if is_full or (from_stdin and _stdin_pauses()):
            yield window
            window, characters = [], 0
    if window:
        yield window


def _stdin_pauses() -> bool:
    try:
        return not select.select([sys.stdin], [], [], 0)[0]
    except OSError:  # Windows cannot tell for a pipe.
        return sys.stdin.isatty()


def print_table(report: Report) -> None:
    names = [*dict.fromkeys(name for figures in report.values() for name in figures)]
    rows = [["", *names]]
    for label, figures in report.items():
        rows.append([label, *(f"{figures[name]:.2f}" if name in figures else "" for name in names)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.rjust, row, widths, strict=True)).rstrip())
