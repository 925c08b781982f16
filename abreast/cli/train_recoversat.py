"""`abreast train recoversat`: from a checkpoint and source text to a segmented model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from datasets import Dataset
from pyarrow import parquet
from transformers import AutoTokenizer, EvalPrediction, PreTrainedTokenizerBase

from .. import processes
from ..files import read_corpus
from ..metrics.translation import score_translations
from ..modeling.addons import base_sample
from ..modeling.domain_choice import AUTO
from ..modeling.model import AbreastForTranslation
from ..modeling.recoversat import RecoverSATForTranslation
from ..modeling.search_settings import check_count
from ..sentences.distillation import distill
from ..sentences.translator import Translator
from ..tokenization.languages import LanguagePair
from ..trainers.pairs import tokenize_pairs
from ..trainers.recoversat import RecoverSATTrainer
from ..trainers.recoversat_arguments import RecoverSATTrainingArguments
from .common import corpus_domains
from .training import CorpusArguments, checkpoint_to_resume, fingerprint, parse, train_and_save

ADDON_FILE = "segments.safetensors"


@dataclass(kw_only=True)
class Arguments(CorpusArguments):
    distill: bool = field(
        default=True, metadata={"help": "Train on the model's own translations. If false, on the corpus's targets."}
    )
    segments: int | None = field(
        default=None, metadata={"help": "The K that the saved model uses unless told another."}
    )


def _prepare(
    corpus: Dataset,
    model: AbreastForTranslation,
    tokenizer: PreTrainedTokenizerBase,
    args: RecoverSATTrainingArguments,
    distilled: bool,
) -> Dataset:
    """Distils, tokenizes and links a corpus. Each result is kept in the output folder, for a later run to find."""
    languages, links = (str(args.src_lang), str(args.tgt_lang)), args.recipe == "anchored"
    translate = Translator(model, tokenizer).request(src_lang=args.src_lang, tgt_lang=args.tgt_lang, num_segments=1)
    sides = {name: corpus[name][:] for name in (["source"] if distilled else ["source", "target"])}
    if model.domains:  # Segments must learn to write what each domain writes.
        named = corpus_domains(corpus, translate)
        sides["domain"] = named or [translate.domains.resolve(AUTO, [source]) for source in sides["source"]]
    corpus = Dataset.from_dict(sides)
    weights = base_sample(model).tolist(), [weight.sum().item() for weight in model.domains.parameters()]
    # The underscore keeps the user's text out of what --push-to-hub uploads.
    stem = Path(args.output_dir, "_data", fingerprint(weights, languages, sides))
    translations, tokenized = stem.with_suffix(".jsonl"), stem.with_suffix(f".{args.recipe}.parquet")
    stem.parent.mkdir(exist_ok=True)
    if distilled and not processes.from_main(lambda: tokenized.exists() or translations.exists()):
        columns = corpus.select_columns("domain") if model.domains else None
        distill(translate, sides["source"], translations, languages, columns, sides.get("domain"))
    with args.main_process_first(local=False):
        if not tokenized.exists():
            if distilled:
                corpus = read_corpus(translations, src_lang=args.src_lang, tgt_lang=args.tgt_lang)
            partial = stem.with_suffix(".partial")
            tokenize_pairs(model, translate.pair, corpus, links).to_parquet(partial)
            partial.replace(tokenized)
    return Dataset(parquet.read_table(tokenized))


def run(flags: Sequence[str]) -> None:
    own, args = parse("recoversat", flags, Arguments, RecoverSATTrainingArguments, required=("src_lang", "tgt_lang"))
    if own.segments is not None:
        check_count("--segments", own.segments)
        if own.segments > args.max_segments:
            raise ValueError(f"--segments is {own.segments}, but --max-segments is {args.max_segments}.")
    train, held_out = own.read(args.src_lang, args.tgt_lang, need_target=not own.distill)
    model = RecoverSATForTranslation.from_pretrained(own.model, num_segments=own.segments, bundled=False).to(
        args.device
    )
    tokenizer = AutoTokenizer.from_pretrained(own.model)
    pair = LanguagePair(tokenizer, model.config, model.generation_config, args.src_lang, args.tgt_lang)
    checkpoint = checkpoint_to_resume(args, fingerprint(flags, train[:]))

    train = _prepare(train, model, tokenizer, args, own.distill)
    if held_out is not None:
        held_out = _prepare(held_out, model, tokenizer, args, distilled="target" not in held_out.column_names)

    def measure(result: EvalPrediction) -> dict[str, float]:
        texts = (
            [pair.decode(row[row >= 0].tolist()) for row in rows] for rows in (result.predictions, result.label_ids)
        )
        return score_translations(next(texts), next(texts), args.tgt_lang)

    metrics = measure if args.predict_with_generate else None
    trainer = RecoverSATTrainer(model, args, None, train, held_out, tokenizer, compute_metrics=metrics)
    train_and_save(trainer, own, checkpoint)
    if trainer.settings.rank and args.should_save:
        model.save_addon(Path(args.output_dir, ADDON_FILE))
