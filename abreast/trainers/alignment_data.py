"""Pairs and their word links, from a data set's rows to a batch."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass
from itertools import batched
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from datasets import Dataset
from torch.utils._pytree import tree_map
from tqdm import tqdm

from ..alignment.batches import Pair, PairBatch, encode_pairs, token_limit
from ..alignment.linker import Linker
from ..alignment.links import Rule, WordLink
from ..alignment.methods import FoundAttention
from ..alignment.pharaoh import check_range, format_links, parse_links, spaced_words
from ..engine.inference import Backends
from ..modeling.backend import Backend, TorchBackend
from ..modeling.config import AbreastConfig
from ..modeling.model import IGNORED, AbreastForTranslation
from ..tokenization.languages import LanguagePair
from ..tokenization.pieces import Pieces
from ..tokenization.words import Words
from .alignment_arguments import AlignmentTrainingArguments
from .pairs import usable_pairs

POSSIBLE = 0.5  # The weight of a possible link. A sure one has 1.

Votes = dict[WordLink, float]

_CHUNK = 2048
_NUMBERS, _STRINGS = pa.list_(pa.int32()), pa.list_(pa.string())
_PLACES = ("source_starts", "source_ends", "target_starts", "target_ends")
_SCHEMA = pa.schema(
    dict.fromkeys(["input_ids", "labels", *_PLACES], _NUMBERS)
    | {"source_words": _STRINGS, "target_words": _STRINGS, "links": pa.list_(_NUMBERS), "votes": pa.list_(pa.float32())}
)


def is_prepared(row: Mapping[str, Any]) -> bool:
    return "source_starts" in row


def pair_of(example: Mapping[str, Any]) -> Pair:
    places = [np.asarray(example[name]) for name in _PLACES]
    source, target = Pieces(example["input_ids"], *places[:2]), Pieces(example["labels"], *places[2:])
    return Pair(example["source_words"], example["target_words"], source, target)


def _example(pair: Pair, votes: Votes) -> dict[str, Any]:
    places = pair.source.starts, pair.source.ends, pair.target.starts, pair.target.ends
    words = {"source_words": pair.source_words, "target_words": pair.target_words}
    links = {"links": list(votes), "votes": list(votes.values())}
    return (
        {"input_ids": pair.source.ids, "labels": pair.target.ids, **dict(zip(_PLACES, places, strict=True))}
        | words
        | links
    )


def _votes(given: Any, lengths: tuple[int, int], base: int, where: str) -> Votes:
    """`given` is a Pharaoh line, a list of `(i, j)`, or a list of lines from several aligners, which then vote."""
    if isinstance(given, str):
        lines = [given]
    else:
        lines = list(given) if len(given) and isinstance(given[0], str) else [format_links(given)]
    votes: Votes = defaultdict(float)
    for line in lines:
        labels = parse_links(line, base, where)
        check_range(sorted(labels.possible), lengths, base, where)
        for link in sorted(labels.possible):
            votes[link] += (1 if link in labels.sure else POSSIBLE) / len(lines)
    return votes


class Labeller:
    """Tokenizes rows and checks their links. Rows that have none are linked by the model's own attention."""

    def __init__(self, model: AbreastForTranslation, tokenizer: Any, args: AlignmentTrainingArguments) -> None:
        self.model, self.tokenizer, self.args = model, tokenizer, args
        self._backends = Backends(model, args.engine)
        self._languages: dict[tuple[Any, Any], LanguagePair] = {}

    def backend(self) -> Backend:
        """For the model as it is now. Until a row has named its languages, that is torch."""
        languages = next(iter(self._languages.values()), None)
        return TorchBackend(self.model) if languages is None else self._backends.get(languages)

    def prepare(self, rows: Iterable[Mapping[str, Any]]) -> Dataset:
        """A pair with an empty side, or one past the model's limit, is left out, and their number is logged."""
        limit = token_limit(self.model.config)
        tables, total = [], 0
        size = len(rows) if isinstance(rows, Sized) else None
        with tqdm(desc="Labelling", total=size, unit=" pairs", delay=2) as bar:
            for chunk in batched(enumerate(rows, 1), _CHUNK, strict=False):
                by_direction = defaultdict(list)
                for number, row in chunk:
                    by_direction[self._direction(row)].append((number, row))
                for languages, group in by_direction.items():
                    tables.append(pa.Table.from_pylist(self._examples(languages, group), _SCHEMA))
                total += len(chunk)
                bar.update(len(chunk))
        return usable_pairs(tables, total, limit)

    def _direction(self, row: Mapping[str, Any]) -> LanguagePair:
        if not {"source", "target"} <= row.keys():
            raise ValueError(f"The data set needs `source` and `target`, and has: {', '.join(row)}.")
        codes = row.get("src_lang") or self.args.src_lang, row.get("tgt_lang") or self.args.tgt_lang
        if codes not in self._languages:
            model = self.model
            self._languages[codes] = LanguagePair(self.tokenizer, model.config, model.generation_config, *codes)
        return self._languages[codes]

    def _words(self, row: Mapping[str, Any], side: str) -> Words:
        text = row[side] or ""
        if not isinstance(text, str):
            return Words.as_written(text)
        if row.get("links") is None or self.args.links_count == "aligner":
            return Words.of(text)
        # A translator must learn to write the text as it is, and a head to read words as the aligner feeds them.
        spaced = spaced_words(text)
        return spaced if self.args.is_joint else Words.as_written(spaced.strings)

    def _examples(self, languages: LanguagePair, rows: Sequence[tuple[int, Mapping[str, Any]]]) -> list[dict[str, Any]]:
        sources, targets = ([self._words(row, side) for _, row in rows] for side in ("source", "target"))
        pairs = encode_pairs(languages, sources, targets, keep_case=self.args.is_joint)
        votes: dict[int, Votes] = {}
        for index, (number, row) in enumerate(rows):
            if row.get("links") is not None:
                lengths = len(sources[index]), len(targets[index])
                votes[index] = _votes(row["links"], lengths, self.args.links_base, f"Row {number}")
        limit = token_limit(self.model.config)
        kept = [index for index, pair in enumerate(pairs) if not pair.is_empty and pair.tokens <= limit]
        if unlabelled := [index for index in kept if index not in votes]:
            training, method = self.model.training, FoundAttention()
            matrices = Linker(self.model.eval()).score(self.backend(), method, [pairs[index] for index in unlabelled])
            self.model.train(training)
            for index, matrix in zip(unlabelled, matrices, strict=True):
                votes[index] = dict.fromkeys(Rule().links(matrix, method.threshold), 1.0)
        return [_example(pairs[index], votes[index]) for index in kept]


@dataclass(frozen=True)
class AlignmentCollator:
    """Pads examples into the tensors of a forced pass. `links` is [batch, target words, source words]."""

    config: AbreastConfig
    with_hints: bool

    def __call__(self, examples: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        batch = PairBatch(self.config, [*map(pair_of, examples)])
        links = np.zeros_like(batch.word_mask[:, 0])
        for grid, example in zip(links, examples, strict=True):
            sources, targets = np.array(example["links"], np.int64).reshape(-1, 2).T
            grid[targets, sources] = example["votes"]
        labels = np.where(batch.target_mask, np.roll(batch.target_tokens, -1, 1), IGNORED)
        labels[np.arange(len(labels)), batch.target_mask.sum(1) - 1] = self.config.eos_token_id
        arrays = {
            "input_ids": batch.source_tokens,
            "attention_mask": batch.source_mask,
            "labels": labels,
            "links": links * batch.word_mask[:, 0],
            "queries": tuple(batch.queries()[:4]),
            "full_context": batch.queries(full_context=True).self_relations,
            "pools": tuple(batch.pools),
            "grid": batch.grid() if self.with_hints else (batch.word_mask, batch.word_mask),
        }
        return tree_map(torch.from_numpy, arrays)
