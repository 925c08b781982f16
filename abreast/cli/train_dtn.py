"""`abreast train dtn`: from a checkpoint and a corpus with a domain column to one model for all its domains."""

import dataclasses
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from datasets import Dataset
from transformers import AutoTokenizer, PreTrainedTokenizerBase

from .. import processes
from ..files.columns import rows_by_domain
from ..modeling.domain_choice import check_names
from ..modeling.dtn import DTNForMultiDomainTranslation
from ..modeling.model import AbreastForTranslation
from ..trainers.dtn import DTNTrainer
from ..trainers.dtn_arguments import DTNTrainingArguments
from ..trainers.teachers import Teacher, match_teachers
from .training import CorpusArguments, checkpoint_to_resume, fingerprint, parse, train_and_save

_DONE_FILE = "_done.txt"


@dataclass(kw_only=True)
class Arguments(CorpusArguments):
    train_file: str = field(metadata={"help": "A corpus file or the name of a data set, with a domain column."})
    teachers: list[str] = field(default_factory=list, metadata={"help": "DOMAIN=MODEL, for each domain that has one."})
    train_teachers: bool = field(
        default=False, metadata={"help": "First fine-tune --model on each domain that has no teacher."}
    )

    def named_teachers(self) -> dict[str, str]:
        for given in self.teachers:
            if not all(given.partition("=")):
                raise ValueError(f"--teachers takes DOMAIN=MODEL, not {given!r}.")
        return dict(given.split("=", 1) for given in self.teachers)


def _train_teacher(
    base: str, corpus: Dataset, tokenizer: PreTrainedTokenizerBase, args: DTNTrainingArguments, job: str
) -> Path:
    """Each is kept in the output folder, for a later run to find. The underscore keeps it from --push-to-hub."""
    folder = Path(args.output_dir, "_teachers", job)
    if not processes.from_main((folder / _DONE_FILE).exists):
        plain: dict[str, Any] = {
            "transformations": False,
            "train_base": True,
            "adversary_weight": 0,
            "specific_weight": 0,
        }
        plain |= {"eval_strategy": "no", "load_best_model_at_end": False, "push_to_hub": False, "report_to": "none"}
        plain |= {"output_dir": str(folder), "resume_from_checkpoint": None}
        args = dataclasses.replace(args, **plain)
        trainer = DTNTrainer(AbreastForTranslation.from_pretrained(base), args, None, corpus, None, tokenizer)
        trainer.train(resume_from_checkpoint=checkpoint_to_resume(args, job))
        trainer.save_model()
        processes.from_main(lambda: _mark_done(folder))
    return folder


def _mark_done(folder: Path) -> None:
    (folder / _DONE_FILE).touch()
    for checkpoint in folder.glob("checkpoint-*"):
        shutil.rmtree(checkpoint)


def run(flags: Sequence[str]) -> None:
    own, args = parse("dtn", flags, Arguments, DTNTrainingArguments)
    train, held_out = own.read(args.src_lang, args.tgt_lang, need_domain=True)
    parts = rows_by_domain(train)
    check_names([*parts])
    teachers: dict[str, Teacher] = match_teachers(own.named_teachers(), [*parts])
    tokenizer, job = AutoTokenizer.from_pretrained(own.model), fingerprint(flags, train[:])
    checkpoint = checkpoint_to_resume(args, job)
    for name in [name for name in parts if own.train_teachers and name not in teachers]:
        if args.should_save:
            print(f"Training the teacher of {name}.", file=sys.stderr)
        teachers[name] = _train_teacher(own.model, train.select(parts[name]), tokenizer, args, fingerprint(job, name))

    model = DTNForMultiDomainTranslation.from_pretrained(own.model, domains=[*parts] if args.transformations else [])
    trainer = DTNTrainer(model, args, None, train, held_out, tokenizer, teachers=teachers)
    train_and_save(trainer, own, checkpoint)
    for name in trainer.names if trainer.frozen and args.should_save else ():
        model.save_domain(name, Path(args.output_dir, f"domain-{quote(name, safe='')}.safetensors"))
