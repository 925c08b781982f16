"""`abreast train align`: from a checkpoint and parallel text to an aligner."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer

from ..alignment.pharaoh import SEPARATOR, format_labels, read_links, read_pairs, split_words
from ..files import read_corpus, read_lines
from ..modeling.model import AbreastForTranslation
from ..tokenization.words import find_words
from ..trainers.alignment import AlignmentTrainer
from ..trainers.alignment_arguments import AlignmentTrainingArguments
from .training import CorpusArguments, checkpoint_to_resume, fingerprint, parse, train_and_save

_CORPUS_SUFFIXES = {".jsonl", ".json", ".ndjson", ".csv", ".tsv", ".tab", ".parquet"}


@dataclass(kw_only=True)
class Arguments(CorpusArguments):
    train_file: str = field(metadata={"help": "Lines of 'source ||| target', a corpus file or the name of a data set."})
    links_file: list[str] | None = field(
        default=None,
        metadata={
            "help": "Pharaoh links, a line for each pair. Several files vote. By default the model labels itself."
        },
    )
    eval_links_file: str | None = field(default=None, metadata={"help": "The links of --eval-file, for AER."})
    head: str | None = field(
        default=None, metadata={"help": "A head to go on training: a folder, a Hub name, 'bundled' or 'no-gold'."}
    )


def _holds_separated_pairs(name: str) -> bool:
    if not Path(name).exists() or Path(name).is_dir() or _CORPUS_SUFFIXES & {*Path(name.lower()).suffixes}:
        return False
    return any(SEPARATOR in line for line in islice(filter(str.strip, read_lines(name)), 1))


def _read_rows(
    name: str, links_files: Sequence[str], args: AlignmentTrainingArguments, split: str, target_file: str | None = None
) -> Any:
    """Text files keep their blank lines here, so that each pair stays beside its line of links."""
    if target_file is None and _holds_separated_pairs(name):
        rows: Any = [{"source": source, "target": target} for source, target in read_pairs(name)]
    else:
        rows = read_corpus(name, src_lang=args.src_lang, tgt_lang=args.tgt_lang, target_file=target_file, split=split)
        if not links_files:
            return rows
        if target_file is not None:
            lines = zip(read_lines(name), read_lines(target_file), strict=False)  # Their counts are checked above.
            rows = [{"source": source, "target": target} for source, target in lines]
    rows, words = list(rows), split_words if args.links_count == "spaces" else find_words
    lengths = [(len(words(row["source"])), len(words(row["target"]))) for row in rows]
    voters = [read_links(path, args.links_base, lengths) for path in links_files]
    for row, *votes in zip(rows, *voters, strict=True) if voters else ():
        row["links"] = [format_labels(labels, args.links_base) for labels in votes]
    return rows


def run(flags: Sequence[str]) -> None:
    own, args = parse("align", flags, Arguments, AlignmentTrainingArguments)
    if own.eval_links_file and not own.eval_file:
        raise ValueError("--eval-links-file needs --eval-file.")
    train = _read_rows(own.train_file, own.links_file or [], args, own.split, own.target_file)
    eval_links = [own.eval_links_file] if own.eval_links_file else []
    held_out = _read_rows(own.eval_file, eval_links, args, "validation") if own.eval_file else None
    model = AbreastForTranslation.from_pretrained(own.model).to(args.device)
    tokenizer = AutoTokenizer.from_pretrained(own.model)
    checkpoint = checkpoint_to_resume(args, fingerprint(flags, train[:]))
    train_and_save(AlignmentTrainer(model, args, None, train, held_out, tokenizer, head=own.head), own, checkpoint)
