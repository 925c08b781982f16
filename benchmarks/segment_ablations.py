"""What each part of the segments' recipe gives: short runs of equal length on t5-small, each without one part.

All are scored with the guard off and the cuts all but free, so that each writes the same number of segments.

    python -m benchmarks.segment_ablations TRAIN DEV
"""

import tempfile
from argparse import ArgumentParser
from dataclasses import replace
from typing import Any

from transformers import AutoTokenizer, PrinterCallback

import abreast
from abreast.files import read_corpus
from abreast.metrics.translation import score_translations
from abreast.sentences.steps import summarize, trace
from abreast.sentences.translator import Translator
from abreast.trainers.recoversat_arguments import RECIPES

MODEL, LANGUAGES, BATCH_SIZE = "google-t5/t5-small", {"src_lang": "en", "tgt_lang": "de"}, 16

# Each run's settings, and whether its targets are the model's own translations.
RUNS: dict[str, tuple[dict[str, Any], bool]] = {
    "default": ({}, True),
    "no anchors": ({"recipe": "paper", **RECIPES["anchored"]}, True),
    "no distillation": ({"distillation_weight": 0}, False),
    "no deletion": ({"repeat_probability": 0}, True),
    "no annealed splitting": ({"random_splits": 0}, True),
}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("train", help="an English-German corpus")
    parser.add_argument("dev", help="another, to score on")
    parser.add_argument("--steps", type=int, default=750, help=f"of {BATCH_SIZE} sentences")
    parser.add_argument("--segments", type=int, default=4)
    parser.add_argument("--every", type=int, default=6, help="score every nth sentence")
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=[*RUNS], metavar="NAME")
    arguments = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    human = read_corpus(arguments.train, **LANGUAGES).shuffle(0).take(arguments.steps * BATCH_SIZE).to_list()
    dev = read_corpus(arguments.dev, **LANGUAGES)[:: arguments.every]

    def report(name: str, model: Any, num_segments: int) -> None:
        translate = Translator(model, tokenizer).request(**LANGUAGES, num_segments=num_segments)
        translate.settings = replace(translate.settings, guard=False)
        found = trace(translate, dev["source"])
        texts = [translate.pair.decode(one.tokens) for one in found]
        figures = score_translations(texts, dev["target"]) | summarize(found)
        shown = ("bleu", "chrf", "repetition", "omission", "steps", "segments")
        print(f"{name:28}", *(f"{key} {figures[key]:.1f}" for key in shown), sep="  ", flush=True)

    base = abreast.AbreastForTranslation.from_pretrained(MODEL)
    report("K=1", base, 1)
    sources = [row["source"] for row in human]
    taught = Translator(base, tokenizer).request(**LANGUAGES)(sources)
    distilled = [{"source": source, "target": best.text} for source, [best] in zip(sources, taught, strict=True)]

    linked: dict[bool, Any] = {True: distilled, False: human}
    for name in arguments.runs:
        settings, own_targets = RUNS[name]
        model = abreast.RecoverSATForTranslation.from_pretrained(MODEL, bundled=False)
        with tempfile.TemporaryDirectory() as folder:
            length = {"max_steps": arguments.steps, "per_device_train_batch_size": BATCH_SIZE, "warmup_steps": 0.08}
            quiet = {"save_strategy": "no", "disable_tqdm": True}
            args = abreast.RecoverSATTrainingArguments(folder, **LANGUAGES, **length, **quiet, **settings)
            trainer = abreast.RecoverSATTrainer(model, args, None, linked[own_targets], None, tokenizer)
            trainer.remove_callback(PrinterCallback)
            trainer.train()
        linked[own_targets] = trainer.train_dataset
        model.config.segments["cut_price"] = 2.0
        report(name, model, arguments.segments)


if __name__ == "__main__":
    main()
