"""What the `train` commands share: their flags, their corpora, and a run that resumes when it is started again."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

import xxhash
from datasets import Dataset
from transformers import HfArgumentParser, Trainer, TrainingArguments
from transformers.trainer_utils import get_last_checkpoint

from abreast_launcher.arguments import DEFAULT_MODEL

from ..files import read_corpus

_JOB_FILE = "_job.txt"


@dataclass(kw_only=True)
class CorpusArguments:
    train_file: str = field(metadata={"help": "A text file, a corpus file or the name of a data set."})
    model: str = field(default=DEFAULT_MODEL, metadata={"help": "A Hub name or a folder."})
    target_file: str | None = field(default=None, metadata={"help": "The translations of a text file, line by line."})
    split: str = field(default="train", metadata={"help": "The split of a data set."})
    eval_file: str | None = field(default=None, metadata={"help": "A corpus for --eval-strategy, and for the end."})
    license: str | None = field(default=None, metadata={"help": "For the model card, such as apache-2.0."})
    data_name: str | None = field(default=None, metadata={"help": "What the model card calls the training data."})

    def read(self, src_lang: str | None, tgt_lang: str | None, **needs: bool) -> tuple[Dataset, Any]:
        """The training corpus, and the evaluation corpus or None."""
        options: dict[str, Any] = {"src_lang": src_lang, "tgt_lang": tgt_lang, **needs}
        train = read_corpus(self.train_file, target_file=self.target_file, split=self.split, **options)
        return train, read_corpus(self.eval_file, split="validation", **options) if self.eval_file else None


class _Parser(HfArgumentParser):
    def error(self, message: str) -> NoReturn:
        print(f"{self.prog}: error: {message}", file=sys.stderr)
        sys.exit(2)


def parse(method: str, flags: Sequence[str], *classes: type, required: Sequence[str] = ()) -> Any:
    """One instance of each dataclass. `--output-dir` and the fields named in `required` must be given."""
    parser = _Parser(classes, prog=f"abreast train {method}")
    for action in parser._actions:
        action.required = action.required or action.dest in ("output_dir", *required)
    *parsed, unknown = parser.parse_args_into_dataclasses(
        flags, return_remaining_strings=True, look_for_args_file=False
    )
    if unknown:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    return parsed


def fingerprint(*parts: Any) -> str:
    return xxhash.xxh3_64_hexdigest(repr(parts).encode())


def checkpoint_to_resume(args: TrainingArguments, job: str) -> str | None:
    """The checkpoint asked for, or the last that this same `job` left in the output folder."""
    folder = Path(args.output_dir)
    with args.main_process_first(local=False):
        folder.mkdir(parents=True, exist_ok=True)
        last, note = get_last_checkpoint(folder), folder / _JOB_FILE
        if last and not args.resume_from_checkpoint and not (note.exists() and note.read_text() == job):
            raise ValueError(
                f"{folder} holds the checkpoints of another run. "
                f"Choose another --output-dir, or pass --resume-from-checkpoint {last}"
            )
        if args.should_save:
            note.write_text(job)
    return args.resume_from_checkpoint or last


def train_and_save(trainer: Trainer, own: CorpusArguments, checkpoint: str | None) -> None:
    if checkpoint and trainer.is_world_process_zero():
        print(f"Resuming from {checkpoint}.", file=sys.stderr)
    trainer.train(resume_from_checkpoint=checkpoint)
    trainer.save_model()
    if trainer.eval_dataset is not None:
        trainer.save_metrics("eval", trainer.evaluate(), combined=False)
    trainer.create_model_card(license=own.license, dataset=own.data_name)
    if trainer.is_world_process_zero():
        print(f"Saved the model to {trainer.args.output_dir}.", file=sys.stderr)
