"""Word alignment's accuracy and speed, as Markdown tables.

    python -m benchmarks.alignment methods --data DATA       every method, beside eflomal and multilingual BERT
    python -m benchmarks.alignment speed --data DATA         the default method and BERT on all cores
    python -m benchmarks.alignment translation --data DATA   what links add to the time of a translation
    python -m benchmarks.alignment joint --data DATA         joint training, beside the same without its loss

DATA holds `alignment/en-{fr,ro}.test.{txt,gold}`, `hansards-en-fr/train.jsonl.gz` and `news-en-de/test.jsonl.gz`.
"""

import argparse
import os
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

import abreast
from abreast.alignment.links import symmetrize
from abreast.alignment.pharaoh import format_links, read_links, read_pairs, split_words
from abreast.files import read_corpus
from abreast.metrics.aer import alignment_scores
from abreast.metrics.translation import score_translations

from .peer_aligners import BertAligner, Links, Sentences, eflomal_links

MODEL = "google-t5/t5-small"
HANSARDS = "hansards-en-fr/train.jsonl.gz"
PMI_PAIRS = 20_000

Align = Callable[[Sentences, Sentences], Links]


def print_row(*cells: Any) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print_row(*["---"] * len(names))


def cpu_time() -> float:
    """Of this process and of those that it has waited for, such as eflomal's."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def timed(work: Callable[[], Any], clock: Callable[[], float] = time.perf_counter) -> tuple[Any, float]:
    start = clock()
    return work(), clock() - start


def tokenized(pairs: Any) -> tuple[list[list[str]], list[list[str]]]:
    sources, targets = zip(*pairs, strict=True)
    return [*map(split_words, sources)], [*map(split_words, targets)]


def read_test(data: Path, language: str) -> tuple[list[list[str]], list[list[str]], Callable[[Links], float]]:
    """The two sides, and a function from their links to AER."""
    stem = f"{data}/alignment/en-{language}.test"
    gold = read_links(f"{stem}.gold")
    return *tokenized(read_pairs(f"{stem}.txt")), lambda links: alignment_scores(links, gold)["aer"]


def read_hansards(data: Path) -> list[tuple[str, str]]:
    corpus = read_corpus(data / HANSARDS, src_lang="en", tgt_lang="fr")
    return [*zip(corpus["source"][:], corpus["target"][:], strict=True)]


def ours(aligner: abreast.Aligner, **options: Any) -> Align:
    return lambda sources, targets: [result.links for result in aligner.align(sources, targets, **options)]


def eflomal_intersection(sources: Sentences, targets: Sentences) -> Links:
    return [
        *map(partial(symmetrize, heuristic="intersection"), *eflomal_links(sources, targets, samplers=1), strict=True)
    ]


def contestants(language: str, bert: BertAligner) -> Iterator[tuple[str, Align]]:
    aligner = abreast.Aligner.from_pretrained(MODEL, "en", language)
    yield "`head`", ours(aligner, method="head")
    yield '`head`, `head="no-gold"`', ours(abreast.Aligner.from_pretrained(MODEL, "en", language, head="no-gold"))
    yield "`attention`", ours(aligner, method="attention")
    yield "`attention`, `layers=1`, shifted", ours(aligner, layers=1)
    yield "`attention`, all layers, plain", ours(aligner, shifted=False)
    for method in ("eam", "pd", "embedding"):
        yield f"`{method}`", ours(aligner, method=method)
    yield "mBERT, layer 8", bert.links


def compare_methods(data: Path) -> None:
    """On one thread and in CPU time, which is the one measure that all of them share."""
    torch.set_num_threads(1)
    bert, figures = BertAligner(), {}
    for language in ("fr", "ro"):
        sources, targets, aer = read_test(data, language)
        for name, align in contestants(language, bert):
            align(sources[::40], targets[::40])  # Loads the graphs.
            links, seconds = timed(partial(align, sources, targets), cpu_time)
            figures[name, language] = f"{aer(links):.1f}", f"{len(links) / seconds:,.0f}"

        # These two learn from the pairs that they link, so they get more. Their speed is over all of those.
        more = tokenized(read_hansards(data)) if language == "fr" else ([], [])
        counters = {
            "`pmi`": (ours(abreast.Aligner()), PMI_PAIRS),
            "eflomal, intersection": (eflomal_intersection, None),
        }
        for name, (align, most) in counters.items():
            if language == "fr" or name == "`pmi`":
                links, seconds = timed(partial(align, sources + more[0][:most], targets + more[1][:most]), cpu_time)
                figures[name, language] = f"{aer(links[: len(sources)]):.1f}", f"{len(links) / seconds:,.0f}"

    print_header("Method", "Trained on gold links", "AER en-fr", "AER en-ro", "Pairs/s en-fr", "Pairs/s en-ro")
    for name in dict.fromkeys(name for name, _ in figures):
        french, romanian = (figures.get((name, language), ("-", "-")) for language in ("fr", "ro"))
        print_row(name, "yes" if name == "`head`" else "no", french[0], romanian[0], french[1], romanian[1])


def compare_speed(data: Path) -> None:
    """The default method and mBERT on all cores, by the clock."""
    bert = BertAligner()
    print_header("Test set", "`head`, pairs/s", "mBERT, pairs/s", "Ratio")
    for language in ("fr", "ro"):
        sources, targets, _ = read_test(data, language)
        rates = []
        for align in (ours(abreast.Aligner.from_pretrained(MODEL, "en", language)), bert.links):
            align(sources[::10], targets[::10])
            rates.append(len(sources) / timed(partial(align, sources, targets))[1])
        print_row(f"en-{language}", *(f"{rate:.0f}" for rate in rates), f"{rates[0] / rates[1]:.1f}")


def compare_translation(data: Path) -> None:
    sources = read_corpus(data / "news-en-de/test.jsonl.gz", src_lang="en", tgt_lang="de")["source"][:]
    translate = transformers.pipeline("translation", model=MODEL, src_lang="en", tgt_lang="de")
    aligner = abreast.Aligner.from_pretrained(MODEL, "en", "de")
    translate(sources[:64], return_alignment=True)
    translate(sources[0], return_alignment=True)

    print_header("Sentences a call", "ms a sentence", "With links", "Added", "Same links as aligning afterwards")
    for size, texts in ((1, sources[::20]), (500, sources[:1000])):
        seconds, results = {False: 0.0, True: 0.0}, []
        for start in range(0, len(texts), size):  # In turns, so that both meet the same noise.
            for links in (False, True):
                call = partial(translate, texts[start : start + size], return_alignment=links, split_sentences=False)
                found, taken = timed(call)
                seconds[links] += taken
            results += found
        afterwards = aligner.align(texts, [result["translation_text"] for result in results])
        same = sum(a.to_dict()["alignment"] == b["alignment"] for a, b in zip(afterwards, results, strict=True))
        each = [f"{1000 * total / len(texts):.1f}" for total in seconds.values()]
        print_row(size, *each, f"{seconds[True] / seconds[False] - 1:.0%}", f"{same:,} of {len(texts):,}")


def compare_joint(data: Path, pairs: int = 1280, held_out: int = 600) -> None:
    """The labels are the model's own. BLEU is on Hansard pairs that training never saw."""
    sample = random.Random(0).sample([pair for pair in read_hansards(data) if len(pair[1]) < 200], pairs + held_out)
    train, (english, french) = sample[:pairs], zip(*sample[pairs:], strict=True)
    labels = ours(abreast.Aligner.from_pretrained(MODEL, "en", "fr"), method="attention")(*tokenized(train))
    rows = [{"source": a, "target": b, "links": format_links(own)} for (a, b), own in zip(train, labels, strict=True)]
    sources, targets, aer = read_test(data, "fr")
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    runs: dict[str, dict[str, Any]] = {
        "No alignment loss": {"alignment_weight": 0.0, "full_context": False},
        "Without full context": {"full_context": False},
        "With full context": {"full_context": True},
    }
    print_header("Training", "AER of the supervised head", "BLEU")
    for name, settings in runs.items():
        model = abreast.AbreastForTranslation.from_pretrained(MODEL)
        with tempfile.TemporaryDirectory() as folder:
            args = abreast.AlignmentTrainingArguments(
                folder, src_lang="en", tgt_lang="fr", kind="joint", seed=0, save_strategy="no", **settings
            )
            abreast.AlignmentTrainer(model, args, None, rows, None, tokenizer).train()
        translate = transformers.pipeline("translation", model=model, tokenizer=tokenizer, src_lang="en", tgt_lang="fr")
        translations = [result["translation_text"] for result in translate(list(english), split_sentences=False)]
        bleu = score_translations(translations, french, "fr")["bleu"]
        links = ours(abreast.Aligner(model, tokenizer, "en", "fr"))(sources, targets)
        print_row(name, f"{aer(links):.1f}", f"{bleu:.2f}")


def main() -> None:
    tables = {
        "methods": compare_methods,
        "speed": compare_speed,
        "translation": compare_translation,
        "joint": compare_joint,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--data", type=Path, required=True)
    arguments = parser.parse_args()
    tables[arguments.table](arguments.data)


if __name__ == "__main__":
    main()
