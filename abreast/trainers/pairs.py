"""Pairs of texts as token ids, with the links between them."""

import logging
from collections.abc import Iterable, Mapping, Sized
from itertools import batched
from typing import Any

import pyarrow as pa
from datasets import Dataset
from tqdm import tqdm

from ..alignment.aligner import Aligner
from ..alignment.batches import token_limit
from ..modeling.model import AbreastForTranslation
from ..modeling.search_settings import source_limit
from ..tokenization.languages import LanguagePair
from ..tokenization.pieces import cut_into_pieces
from ..tokenization.words import Words

logger = logging.getLogger(__name__)

_CHUNK = 2048


def _token_links(aligner: Aligner, languages: LanguagePair, sources: list[str], targets: list[str]) -> list[Any]:
    """Each link names the last piece of its two words."""
    source_pieces = cut_into_pieces(languages, [*map(Words.of, sources)])
    target_pieces = cut_into_pieces(languages, [*map(Words.of, targets)], target=True)
    source_shift, target_shift = len(languages.source_lead) - 1, len(languages.target_lead) - 1
    return [
        [(int(source.ends[i]) + source_shift, int(target.ends[j]) + target_shift) for i, j in aligned.links]
        for aligned, source, target in zip(aligner.align(sources, targets), source_pieces, target_pieces, strict=True)
    ]


def tokenize_pairs(
    model: AbreastForTranslation, languages: LanguagePair, pairs: Iterable[Mapping[str, Any]], links: bool
) -> Dataset:
    """Turns `source` and `target` into `input_ids` and `labels`, and adds the aligner's `links` if asked.

    A `domain` is kept. Pairs with an empty side or past the model's limit are left out, and counted in the log.
    """
    config = model.config
    aligner = None
    if links:
        aligner = Aligner(model, languages.tokenizer, languages.src_lang, languages.tgt_lang, prefix=languages.prefix)
    limit = min(source_limit(config), token_limit(config) - len(languages.start))
    tables, total = [], 0
    size = len(pairs) if isinstance(pairs, Sized) else None
    with tqdm(desc="Aligning" if links else "Tokenizing", total=size, unit=" pairs", delay=2) as bar:
        for chunk in batched(pairs, _CHUNK, strict=False):
            if not {"source", "target"} <= chunk[0].keys():
                raise ValueError(f"The data set needs `source` and `target`, and has: {', '.join(chunk[0])}.")
            sources, targets = ([row[side] or "" for row in chunk] for side in ("source", "target"))
            ids = {"input_ids": languages.encode_sources(sources), "labels": languages.encode_labels(targets)}
            kept = [
                row
                for row, sides in enumerate(zip(*ids.values(), strict=True))
                if sources[row].strip() and targets[row].strip() and max(map(len, sides)) <= limit
            ]
            columns = {name: pa.array([column[i] for i in kept], pa.list_(pa.int32())) for name, column in ids.items()}
            if "domain" in chunk[0]:
                names = (chunk[i]["domain"] for i in kept)
                columns["domain"] = pa.array([None if name is None else str(name) for name in names], pa.string())
            if aligner is not None:
                found = _token_links(aligner, languages, [sources[i] for i in kept], [targets[i] for i in kept])
                columns["links"] = pa.array(found, pa.list_(pa.list_(pa.int32())))
            tables.append(pa.table(columns))
            total += len(chunk)
            bar.update(len(chunk))
    return usable_pairs(tables, total, limit)


def usable_pairs(tables: list[pa.Table], total: int, limit: int) -> Dataset:
    """Joins what is left of `total` pairs, and says how many that leaves out."""
    usable = sum(map(len, tables))
    if not usable:
        raise ValueError(f"None of the {total} pairs has two sides of 1 to {limit} tokens.")
    if usable < total:
        logger.warning(f"Left out {total - usable:,} of {total:,} pairs, with an empty side or over {limit} tokens.")
    return Dataset(pa.concat_tables(tables))
