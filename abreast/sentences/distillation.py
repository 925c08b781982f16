"""A teacher's translations of a corpus, for a student to train on."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import xxhash
from tqdm import tqdm

from .. import processes
from ..engine.identity import identify
from ..files import read_lines, write_whole
from .translator import SentenceTranslator

_CHUNK = 2048


def distill(
    translate: SentenceTranslator,
    sources: Sequence[str],
    output: str | Path,
    languages: tuple[str, str],
    columns: Iterable[Mapping[str, Any]] | None = None,
    domains: Sequence[str | None] | None = None,
) -> int:
    """Writes `{"translation": {...}}` lines, each with its row of `columns`, and returns how many it left out.

    Left out are sources that are blank or past the model's limit, and translations that loop or do not end.
    Work is kept in a file beside `output`, and a later call with the same teacher and sources goes on from there.
    Several processes share the work, and the main one writes.
    """
    jobs = [*zip(sources, [translate.domain] * len(sources) if domains is None else domains, strict=True)]
    digest = xxhash.xxh3_64(
        repr([identify(translate.translator.model), translate.pair.source_lead, translate.settings]).encode()
    )
    for job in jobs:
        digest.update(repr(job).encode())
    progress = Path(f"{output}.{digest.hexdigest()}.partial")

    done, size = processes.from_main(partial(_whole_lines, progress)), _CHUNK * processes.count()
    shown = {"desc": "Distilling", "unit": " lines", "delay": 2, "disable": not processes.is_main()}
    with tqdm(total=len(jobs), initial=done, **shown) as bar:
        for start in range(done, len(jobs), size):
            targets = processes.spread(partial(_translate, translate), jobs[start : start + size])
            if processes.is_main():
                with open(progress, "ab") as log:
                    log.writelines(json.dumps(target).encode() + b"\n" for target in targets)
            bar.update(len(targets))
    return processes.from_main(partial(_write, output, progress, sources, languages, columns))


def _whole_lines(progress: Path) -> int:
    with open(progress, "ab+") as log:
        log.seek(0)
        sizes = [len(line) for line in log if line.endswith(b"\n")]
        log.truncate(sum(sizes))  # A killed run may have left half a line.
    return len(sizes)


def _write(
    output: str | Path,
    progress: Path,
    sources: Sequence[str],
    languages: tuple[str, str],
    columns: Iterable[Mapping[str, Any]] | None,
) -> int:
    left_out = 0
    with write_whole(output) as file:
        rows = ({} for _ in sources) if columns is None else columns
        for source, target, row in zip(sources, map(json.loads, read_lines(progress)), rows, strict=True):
            left_out += target is None
            if target is not None:
                pair = dict(zip(languages, (source, target), strict=True))
                print(json.dumps({"translation": pair, **row}, ensure_ascii=False, default=str), file=file)
    progress.unlink()
    return left_out


def _translate(translate: SentenceTranslator, jobs: list[tuple[str, str | None]]) -> list[str | None]:
    lengths = map(len, translate.pair.pieces([source for source, _ in jobs]))
    usable = [i for i, length in enumerate(lengths) if 0 < length <= translate.max_source_tokens]
    found = translate([jobs[i][0] for i in usable], domains=[jobs[i][1] for i in usable])
    targets = {i: best.text for i, (best, *_) in zip(usable, found, strict=True) if best.text and not best.warnings}
    return [targets.get(i) for i in range(len(jobs))]
