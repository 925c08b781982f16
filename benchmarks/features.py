"""Every feature through every interface, on t5-small, for one sentence and in bulk; start-up; and the trainers' steps.

    python benchmarks/features.py test.jsonl.gz [pipeline generate command start trainers]

The model is t5-small with two frozen-base domains, so that the bundled segments, head and shortlist all apply. The
domains are untrained: they cost what trained ones do, and leave the translations, and so the steps, the same.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

import torch
import transformers

import abreast
from abreast.files import read_corpus
from abreast.modeling.routing import count_tokens
from abreast.tokenization.languages import LanguagePair

MODEL, LANGUAGES = "google-t5/t5-small", {"src_lang": "en", "tgt_lang": "de"}
COMMAND = [sys.executable, "-m", "abreast_launcher"]
TRANSLATE = [*COMMAND, "translate", "--src-lang", "en", "--tgt-lang", "de"]
STOCK = f"""
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer
model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained("{MODEL}"), AutoTokenizer.from_pretrained("{MODEL}")
inputs = tokenizer("translate English to German: " + input(), return_tensors="pt")
print(tokenizer.decode(model.generate(**inputs, max_new_tokens=200)[0]), flush=True)
"""

ALL = {"num_segments": 4, "domain": "news", "return_alignment": True, "format": "html"}
FEATURES: dict[str, dict[str, Any]] = {
    "plain": {},
    "4 beams": {"num_beams": 4},
    "4 segments": {"num_segments": 4},
    "a domain": {"domain": "news"},
    "auto": {"domain": "auto"},
    "alignment": {"return_alignment": True},
    "HTML": {"format": "html"},
    "all together": ALL,
}
FLAGS = {"num_beams": "--beams", "num_segments": "--segments", "domain": "--domain", "format": "--format"}


def seconds(work: Callable[[], Any]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def marked(texts: list[str], options: dict[str, Any]) -> list[str]:
    """For HTML, each text's second word is bold."""
    if "format" not in options:
        return texts
    split = [text.replace("&", "&amp;").replace("<", "&lt;").split(" ") for text in texts]
    return [" ".join(f"<b>{word}</b>" if i == 1 else word for i, word in enumerate(words)) for words in split]


def in_turns(works: dict[str, Callable[[Any], Any]], blocks: list[Any]) -> dict[str, float]:
    """Each one's seconds over all the blocks but the first, which warms up. Taking turns evens out a drifting clock."""
    times = [{name: seconds(partial(work, block)) for name, work in works.items()} for block in blocks]
    return {name: sum(row[name] for row in times[1:]) for name in works}


def show(title: str, times: dict[str, float], unit: float) -> None:
    first = next(iter(times.values()))
    print(title, *(f"  {name}: {value * unit:.3g} ({value / first:.2f}x)" for name, value in times.items()), sep="\n")
    sys.stdout.flush()


def show_per_sentence(
    title: str, works: dict[str, Callable[[Any], Any]], warm_up: list[str], texts: list[str], batch_size: int
) -> None:
    blocks = [warm_up, *map(list, batched(texts, batch_size, strict=False))]
    show(title, in_turns(works, blocks), 1000 / len(texts))


class Benchmark:
    def __init__(self, corpus: str, folder: str) -> None:
        self.rows = read_corpus(corpus, split="test", **LANGUAGES).shuffle(0).to_list()
        self.texts, self.folder = [row["source"] for row in self.rows], folder
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
        self.model = abreast.DTNForMultiDomainTranslation.from_pretrained(MODEL, domains=["news", "other"])
        self.pair = LanguagePair(self.tokenizer, self.model.config, self.model.generation_config, **LANGUAGES)
        for start, domain in enumerate(self.model.domains):
            counts = count_tokens(self.pair.pieces(self.texts[start::2]), [1], self.model.config.vocab_size)
            domain.token_counts.copy_(torch.from_numpy(counts))
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def pipeline(self) -> None:
        translate = transformers.pipeline("translation", model=self.folder, device="cpu", **LANGUAGES)

        def work(options: dict[str, Any], texts: list[str]) -> None:
            translate(marked(texts, options), **options)

        works = {name: partial(work, options) for name, options in FEATURES.items()}
        # Graphs are loaded on first use, and some serve only a short sentence, a repair or another domain.
        in_turns(works, [[text] for text in ["Hello.", *self.texts[-12:]]])
        show_per_sentence("Pipeline, ms for one sentence", works, self.texts[:1], self.texts[1:41], 1)
        warm_up = ["Hello.", *self.texts[-47:]]
        show_per_sentence("Pipeline, ms a sentence in 256", works, warm_up, self.texts[: 8 * 256], 256)

    def generate(self) -> None:
        def work(options: dict[str, Any], texts: list[str]) -> None:
            inputs = self.tokenizer([self.pair.prefix + text for text in texts], padding=True, return_tensors="pt")
            self.model.generate(**inputs, **options, max_new_tokens=200)

        works = {name: partial(work, options) for name, options in FEATURES.items() if "format" not in options}
        show_per_sentence("generate, ms for one sentence", works, ["Hello."], self.texts[:12], 1)
        show_per_sentence("generate, ms a sentence in 16", works, ["Hello."], self.texts[: 6 * 16], 16)

    def command(self) -> None:
        """Run `pipeline` first, to build the engines."""
        for count in (1, 256):
            times = {}
            for name in ("plain", "all together"):
                options = FEATURES[name]
                flags = [part for key in options if key in FLAGS for part in (FLAGS[key], str(options[key]))]
                flags += ["--align"] * ("return_alignment" in options)
                Path(self.folder, "lines.txt").write_text("\n".join(marked(self.texts[64 : 64 + count], options)))
                command = [*TRANSLATE, "--model", self.folder, *flags, f"{self.folder}/lines.txt"]
                times[name] = seconds(partial(subprocess.run, command, check=True, capture_output=True))
            show(f"Command, seconds for {count} lines", times, 1)

    def start(self) -> None:
        def first_line(command: list[str], text: str) -> None:
            with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
                print(text, file=process.stdin, flush=True)
                assert process.stdout and process.stdout.readline()
                process.kill()

        commands = {"stock": [sys.executable, "-c", STOCK], "abreast": TRANSLATE, "--help": [*COMMAND, "--help"]}
        works = {name: partial(first_line, command) for name, command in commands.items()}
        show("Seconds to the first line", in_turns(works, self.texts[:4]), 1 / 3)

    def trainers(self) -> None:
        """Each takes the same batches, with its default settings but for the teacher's and the full-context passes."""
        rows = [row | {"domain": "news"} for row in self.rows if 90 < len(row["source"]) < 130][:16]
        common = {"output_dir": self.folder, "per_device_train_batch_size": 16, "use_cpu": True, "disable_tqdm": True}
        common |= {"save_strategy": "no", "logging_strategy": "no", "max_steps": 3}
        stock = transformers.AutoModelForSeq2SeqLM.from_pretrained(MODEL)
        sources, labels = ([row[side] for row in rows] for side in ("source", "target"))
        ids = zip(self.pair.encode_sources(sources), self.pair.encode_labels(labels), strict=True)
        trainers = {
            "stock": transformers.Seq2SeqTrainer(
                stock,
                transformers.Seq2SeqTrainingArguments(**common),
                transformers.DataCollatorForSeq2Seq(self.tokenizer, stock),
                [{"input_ids": source, "labels": target} for source, target in ids],
            )
        }
        for name, (method, settings) in {
            "segments": ("RecoverSAT", {"distillation_weight": 0}),
            "domains": ("DTN", {}),
            "domains, dropout and classifiers": (
                "DTN",
                {"dropout": True, "adversary_weight": 0.1, "specific_weight": 1},
            ),
            "alignment head": ("Alignment", {"kind": "head"}),
            "joint alignment": ("Alignment", {"kind": "joint", "full_context": False}),
        }.items():
            args = getattr(abreast, f"{method}TrainingArguments")(**common, **LANGUAGES, **settings, auto_bf16=False)
            model = abreast.AbreastForTranslation.from_pretrained(MODEL)
            trainers[name] = getattr(abreast, f"{method}Trainer")(model, args, None, rows, None, self.tokenizer)
        show("Seconds for a step of 16 pairs", {name: step_time(trainer) for name, trainer in trainers.items()}, 1)


def step_time(trainer: Any) -> float:
    """The mean of all steps but the first, collating included."""
    ends: list[float] = []

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *arguments: Any, **options: Any) -> None:
            ends.append(time.perf_counter())

    trainer.remove_callback(transformers.PrinterCallback)
    trainer.add_callback(Clock)
    trainer.train()
    return (ends[-1] - ends[0]) / (len(ends) - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", help="an English-German corpus")
    parser.add_argument("parts", nargs="*", default=["pipeline", "generate", "command", "start", "trainers"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        benchmark = Benchmark(arguments.corpus, folder)
        for part in arguments.parts:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
