"""Trains the systems that docs/domains.md compares, from t5-small.

    python -m benchmarks.domain_runs CORPORA WORK mixed --learning-rate 0.002

CORPORA has the folders domains-en-de, chat-en-de and news-en-de, with train, dev and test.jsonl.gz in each.
"""

from argparse import ArgumentParser
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from datasets import Dataset
from transformers import AutoTokenizer

import abreast
from abreast.files import read_corpus

MODEL, LANGUAGES = "google-t5/t5-small", {"src_lang": "en", "tgt_lang": "de"}
DOMAINS = ("medical", "law", "it", "subtitles")


@dataclass
class Run:
    settings: dict[str, Any] = field(default_factory=dict)
    corpus: str = "domains-en-de"
    only: str | None = None  # The one domain that it trains on.
    every: int = 1
    start: str | None = None  # The run that it goes on from.
    taught: bool = False


PLAIN, FROZEN = {"transformations": False}, {"train_base": False}
RUNS = {
    "mixed": Run(PLAIN),
    **{f"tuned-{name}": Run(PLAIN, only=name) for name in DOMAINS},
    "dtn": Run(),
    "dtn-taught": Run(taught=True),
    "dtn-all": Run({"adversary_weight": 0.1, "specific_weight": 1.0}, taught=True),
    "frozen-it": Run(FROZEN, only="it"),
    "frozen-it-tenth": Run(FROZEN, only="it", every=10),
    "tuned-it-tenth": Run(PLAIN, only="it", every=10),
    "chat": Run(corpus="chat-en-de", every=3, start="dtn"),
}


def load(corpora: str, corpus: str, split: str, only: str | None = None, every: int = 1) -> Dataset:
    rows = read_corpus(Path(corpora, corpus, f"{split}.jsonl.gz"), **LANGUAGES).to_list()
    return Dataset.from_list([row for row in rows if only in (None, row.get("domain"))][::every])


def make_trainer(corpora: str, work: Path, name: str, **settings: Any) -> Any:
    run = RUNS[name]
    train, dev = load(corpora, run.corpus, "train", run.only, run.every), load(corpora, run.corpus, "dev", run.only)
    dev = sorted(dev.to_list()[:: 1 if run.only else 4], key=lambda row: len(row["target"]))
    start, added = (work / run.start, train.unique("domain")) if run.start else (MODEL, [])
    model = abreast.DTNForMultiDomainTranslation.from_pretrained(start, domains=added)
    settings |= {"per_device_eval_batch_size": 8, "predict_with_generate": False}
    args = abreast.DTNTrainingArguments(str(work / name), **LANGUAGES, **run.settings, **settings, disable_tqdm=True)
    teachers = {domain: work / f"tuned-{domain}" for domain in DOMAINS} if run.taught else None
    return abreast.DTNTrainer(model, args, None, train, dev, AutoTokenizer.from_pretrained(MODEL), teachers=teachers)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("corpora")
    parser.add_argument("work", type=Path)
    parser.add_argument("runs", nargs="+", choices=RUNS)
    parser.add_argument("--learning-rate", type=float, default=abreast.DTNTrainingArguments.learning_rate)
    parser.add_argument("--passes", type=int, choices=[1, 2], default=1)
    arguments = parser.parse_args()
    for name in arguments.runs:
        settings = {"learning_rate": arguments.learning_rate, "num_train_epochs": arguments.passes, "save_steps": 200}
        trainer = make_trainer(arguments.corpora, arguments.work, name, **settings)
        trainer.train(any((arguments.work / name).glob("checkpoint-*")))
        trainer.save_model()
        print(f"{name}: dev loss {trainer.evaluate()['eval_loss']:.4f}", flush=True)


if __name__ == "__main__":
    main()
