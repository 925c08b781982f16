"""`abreast align`, and the part of `abreast evaluate` that scores links."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from tqdm import tqdm

from .. import processes
from ..alignment.aligner import Aligner, PairTooLong
from ..alignment.pharaoh import line_name, read_links, read_pairs, spaced_words, split_pair, split_words
from ..alignment.result import Alignment
from ..files import read_lines, write_whole
from .common import join_processes, windows


def _open_aligner(arguments: Namespace) -> Aligner:
    if arguments.method == "pmi":
        return Aligner()
    names = "src_lang", "tgt_lang", "head", "prefix", "engine", "device"
    return Aligner.from_pretrained(arguments.model, **{name: getattr(arguments, name) for name in names})


def _options(arguments: Namespace) -> dict[str, Any]:
    names = "method", "threshold", "symmetrize", "layers", "heads", "shifted", "batch_size"
    return {name: getattr(arguments, name) for name in names} | {"output": "hard" if arguments.hard else None}


def _align(
    aligner: Aligner,
    pairs: Sequence[tuple[str, str]],
    options: dict[str, Any],
    raw: bool,
    path: str | None,
    numbers: Sequence[int],
) -> list[Alignment]:
    """`numbers` has each pair's line."""
    sources, targets = ([pair[side] if raw else split_words(pair[side]) for pair in pairs] for side in (0, 1))
    try:
        results = aligner.align(sources, targets, **options)
    except PairTooLong as error:
        raise ValueError(f"{line_name(path, numbers[error.row])} {error.problem}") from None
    # Offsets are into the line's sides.
    for result, (source, target) in zip(results, () if raw else pairs, strict=False):
        result.source, result.source_offsets = source, spaced_words(source).spans
        result.target, result.target_offsets = target, spaced_words(target).spans
    return results


def _as_line(result: Alignment, as_json: bool) -> str:
    if as_json:
        return json.dumps(result.to_dict(), ensure_ascii=False)
    if result.matrix is None:
        return result.to_pharaoh()
    # As Marian writes it: for each target word, the scores of the source words.
    return " ".join(",".join(f"{score:.4g}" for score in column) for column in result.matrix.T).strip()


def run(arguments: Namespace) -> None:
    join_processes(arguments)
    lines: Iterator[str] = read_lines(arguments.file)
    if arguments.file:  # A missing file is reported before the model loads.
        lines = chain([*islice(lines, 1)], lines)
    if arguments.soft and arguments.hard:
        raise ValueError("--soft and --hard are two kinds of output: ask for one.")
    aligner, options = _open_aligner(arguments), _options(arguments)
    options["output"] = "soft" if arguments.soft else options["output"]
    aligner.align([], [], **options)
    if arguments.svg:
        Path(arguments.svg).mkdir(parents=True, exist_ok=True)

    def work(numbered: list[tuple[int, str]]) -> list[str]:
        numbers = [number for number, _ in numbered]
        pairs = [split_pair(line, line_name(arguments.file, number)) for number, line in numbered]
        results = _align(aligner, pairs, options, arguments.raw, arguments.file, numbers)
        for number, result in zip(numbers, results, strict=True) if arguments.svg else ():
            result.save_svg(Path(arguments.svg, f"{number}.svg"), "heatmap" if arguments.soft else "links")
        return [_as_line(result, arguments.json or arguments.raw) for result in results]

    counts_all = arguments.method == "pmi"  # Every line bears on every other's links, so the work cannot be shared.
    groups = iter([[*lines]]) if counts_all else windows(lines, from_stdin=arguments.file is None)
    is_quiet, done = not processes.is_main() or (arguments.file is None and sys.stdin.isatty()), 0
    with (
        write_whole(arguments.output, inputs=[arguments.file] if arguments.file else []) as output,
        tqdm(desc="Aligning", unit=" pairs", delay=3, disable=is_quiet) as bar,
    ):
        for group in groups:
            numbered = [*enumerate(group, done + 1)]
            for line in work(numbered) if counts_all else processes.spread(work, numbered):
                print(line, file=output)
            done += len(group)
            output.flush()
            bar.update(len(group))


def score_links(arguments: Namespace) -> dict[str, dict[str, float]]:
    """AER against `--gold`, of the links in `--links` or else of the model's."""
    from ..metrics.aer import alignment_scores  # It loads `evaluate` and `datasets`, which aligning does not need.

    pairs = [*read_pairs(arguments.file)]
    if not any(map(any, pairs)):
        raise ValueError(f"{arguments.file} holds no pairs.")
    lengths = [(len(split_words(source)), len(split_words(target))) for source, target in pairs]
    gold = read_links(arguments.gold, arguments.gold_base, lengths)
    if arguments.links:
        given = read_links(arguments.links, 0, lengths)
        return {arguments.links: alignment_scores((line.possible for line in given), gold)}
    results = _align(
        _open_aligner(arguments), pairs, _options(arguments), False, arguments.file, range(1, len(pairs) + 1)
    )
    return {arguments.method or arguments.model: alignment_scores((result.links for result in results), gold)}
