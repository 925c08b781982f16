"""Speed, quality and memory of abreast, CTranslate2 int8 and stock `generate`, text in to text out, on a T5 model.

    python benchmarks/translation.py test.jsonl.gz --src-lang en --tgt-lang de --batch-size 1 --segments 2 4

The systems take turns on each block of sentences, so that a change in the machine's speed touches them all alike.
With `--device cuda`, CTranslate2 is left out and speed is against stock `generate`.
"""

import argparse
import json
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import systems
from systems import Job, Translate

# One word is never cut, so segments need their left-to-right graphs too.
WARM_UP = ["Hello", "The ferry is late.", "We waited on the quay for an hour, and then we walked along the river."]


@dataclass
class Runner:
    """A system in its own process."""

    connection: Any
    translations: list[str] = field(default_factory=list)
    seconds: float = 0.0
    megabytes: float = 0.0

    @classmethod
    def start(cls, make: Callable[[Job], Translate], job: Job) -> Runner:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        context.Process(target=systems.serve, args=(theirs, make, job), daemon=True).start()
        theirs.close()
        ours.send(WARM_UP)
        ours.recv()
        return cls(ours)

    def run(self, texts: list[str]) -> None:
        time.sleep(0.1)  # The last system's threads may still be spinning.
        self.connection.send(texts)
        translations, seconds, self.megabytes = self.connection.recv()
        self.translations += translations
        self.seconds += seconds


def choose_systems(arguments: argparse.Namespace) -> dict[str, Callable[[Job], Translate]]:
    cores = arguments.threads
    # In bulk its faster setting is a worker per core. On one sentence it depends on the processor, so both are run.
    settings = [(cores, 1)] if arguments.batch_size > 1 else [(1, threads) for threads in sorted({1, cores})]
    chosen: dict[str, Callable[[Job], Translate]] = {
        f"CTranslate2 int8, {workers} x {threads} threads": partial(
            systems.ctranslate2_int8, workers=workers, threads=threads
        )
        for workers, threads in settings
        if arguments.device == "cpu"
    }
    for segments in (1, *arguments.segments):
        chosen[f"abreast, K={segments}"] = partial(systems.abreast_pipeline, num_segments=segments)
    optional = {
        "no-shortlist": (
            "abreast, K=1, no shortlist",
            partial(systems.abreast_pipeline, num_segments=1, shortlist=False),
        ),
        "torch": ("abreast, K=1, float torch", partial(systems.abreast_pipeline, num_segments=1, engine="torch")),
        "stock": ("stock generate", systems.stock_generate),
    }
    return chosen | dict(optional[name] for name in arguments.also)


def prepare(arguments: argparse.Namespace, folder: str) -> Job:
    """Converts the model for CTranslate2, and builds our engines, so that neither is counted."""
    from transformers import pipeline

    languages = {"src_lang": arguments.src_lang, "tgt_lang": arguments.tgt_lang}
    translate = pipeline("translation", arguments.model, device=arguments.device, **languages)
    for segments in (1, *arguments.segments):
        for shortlist in (None, False):  # A repair may need links, or the whole vocabulary.
            translate(WARM_UP, num_segments=segments, return_alignment=True, shortlist=shortlist)
    if arguments.device == "cpu":
        from ctranslate2.converters import TransformersConverter

        converter = TransformersConverter(translate.model.config.base_model or arguments.model)
        converter.convert(folder, quantization="int8", force=True)
        translate.tokenizer.save_pretrained(folder)
    prefix = translate.translator.request(**languages).pair.prefix
    dtype = str(translate.model.dtype).removeprefix("torch.")
    sizes = arguments.batch_size, arguments.beams, arguments.threads
    return Job(arguments.model, arguments.src_lang, arguments.tgt_lang, prefix, folder, *sizes, arguments.device, dtype)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", help="a parallel corpus: a file, or the name of a data set")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--src-lang", default="en")
    parser.add_argument("--tgt-lang", default="de")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--batch-size", type=int, default=1)
    parser.add_argument("--beams", type=int, default=1)
    parser.add_argument("--segments", type=int, nargs="*", default=[], help="each K to run besides 1")
    parser.add_argument("--also", nargs="*", choices=["stock", "torch", "no-shortlist"], default=["stock"])
    parser.add_argument("--every", type=int, default=1, help="use every nth sentence")
    parser.add_argument("--repeat", type=int, default=1, help="passes over the corpus")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--output", help="a JSON file for the figures and the translations")
    arguments = parser.parse_args()
    if arguments.device == "cuda" and "stock" not in arguments.also:
        arguments.also.append("stock")

    from abreast.files import read_corpus
    from abreast.metrics.translation import score_translations

    corpus = read_corpus(arguments.corpus, src_lang=arguments.src_lang, tgt_lang=arguments.tgt_lang, split="test")
    sources, references = (corpus[side][:: arguments.every] for side in ("source", "target"))
    block = 25 if arguments.batch_size == 1 else len(sources)
    with tempfile.TemporaryDirectory() as folder:
        job = prepare(arguments, folder)
        runners = {name: Runner.start(make, job) for name, make in choose_systems(arguments).items()}
        for at in [*range(0, len(sources), block)] * arguments.repeat:
            for runner in runners.values():
                runner.run(sources[at : at + block])
        for runner in runners.values():
            runner.connection.send(None)

    rival = "CTranslate2" if job.device == "cpu" else "stock"
    baseline = min(runner.seconds for name, runner in runners.items() if name.startswith(rival))
    print(f"{len(sources)} sentences, batch {job.batch_size}, {job.beams} beams, {job.threads} threads\n")
    print(f"| System | ms a sentence | Against {rival} | BLEU | chrF | Repetition | Peak MB |\n" + "|---" * 7 + "|")
    report = {}
    for name, runner in runners.items():
        translations = runner.translations[: len(sources)]
        row = score_translations(translations, references, arguments.tgt_lang)
        row |= {"ms": 1000 * runner.seconds / len(runner.translations), "speed": baseline / runner.seconds}
        quality = " | ".join(f"{row[measure]:.2f}" for measure in ("bleu", "chrf", "repetition"))
        print(f"| {name} | {row['ms']:.1f} | {row['speed']:.2f}x | {quality} | {runner.megabytes:.0f} |")
        report[name] = row | {"megabytes": runner.megabytes, "translations": translations}
    if arguments.output:
        with open(arguments.output, "w", encoding="utf-8") as file:
            json.dump(report, file, ensure_ascii=False)


if __name__ == "__main__":
    main()
