"""A teacher's translations of a corpus, for a student to train on."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import xxhash
from tqdm import tqdm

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
) -> int:
    """Writes `{"translation": {...}}` lines, each with its row of `columns`, and returns how many it left out.

    Left out are sources that are blank or past the model's limit, and translations that loop or do not end.
    Work is kept in a file beside `output`, and a later call with the same teacher and sources goes on from there.
    """
    job = xxhash.xxh3_64(
        repr([identify(translate.translator.model), translate.pair.source_lead, translate.settings]).encode()
    )
    for source in sources:
        job.update(f"{len(source)} {source}".encode())
    progress = Path(f"{output}.{job.hexdigest()}.partial")

    with open(progress, "ab+") as log:
        log.seek(0)
        sizes = [len(line) for line in log if line.endswith(b"\n")]
        log.truncate(sum(sizes))  # A killed run may have left half a line.
        with tqdm(desc="Distilling", total=len(sources), initial=len(sizes), unit=" lines", delay=2) as bar:
            remaining = islice(sources, len(sizes), None)
            while chunk := [*islice(remaining, _CHUNK)]:
                log.writelines(json.dumps(target).encode() + b"\n" for target in _translate(translate, chunk))
                log.flush()
                bar.update(len(chunk))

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


def _translate(translate: SentenceTranslator, sources: list[str]) -> list[str | None]:
    lengths = map(len, translate.pair.pieces(sources))
    usable = [i for i, length in enumerate(lengths) if 0 < length <= translate.max_source_tokens]
    found = zip(usable, translate([sources[i] for i in usable]), strict=True)
    targets = {i: best.text for i, (best, *_) in found if best.text and not best.warnings}
    return [targets.get(i) for i in range(len(sources))]
