"""Measures the document layer: what it costs on plain sentences, how well it places tags, and how it scales.

python benchmarks/documents.py plain CORPUS     a parallel test set, of at most 4,096 sentences
python benchmarks/documents.py markup CORPUS    a parallel test set with inline XML on both sides
python benchmarks/documents.py scale CORPUS     any source text, from which files of 300 KB and 3 MB are made
"""

import argparse
import html
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from itertools import cycle
from pathlib import Path
from typing import Any
from unittest.mock import patch
from xml.etree import ElementTree

import sacrebleu
import transformers

from abreast.files import read_corpus
from abreast.sentences.translator import SentenceTranslator

TAG = re.compile(r"(<[^>]+>)")


def texts_of(results: list[dict[str, Any]]) -> list[str]:
    return [result["translation_text"] for result in results]


def bleu(hypotheses: list[str], references: list[str]) -> float:
    return sacrebleu.corpus_bleu(hypotheses, [references]).score


def plain(translate: Any, languages: dict[str, str], sources: list[str], references: list[str], rounds: int) -> None:
    """The extra is timed inside each run: between two runs, the machine's speed drifts by more than it."""
    bare = translate.translator.request(**languages)
    print(f"the model alone: BLEU {bleu([best.text for best, *_ in bare(sources)], references):.2f}")
    call_model, seconds = SentenceTranslator.__call__, []

    def timed(*arguments: Any, **options: Any) -> Any:
        start = time.perf_counter()
        results = call_model(*arguments, **options)
        seconds.append(time.perf_counter() - start)
        return results

    for _ in range(rounds):
        seconds.clear()
        start = time.perf_counter()
        with patch.object(SentenceTranslator, "__call__", timed):
            results = translate(sources)
        total = time.perf_counter() - start
        extra = f"{total / seconds[0] - 1:.1%} more than its first call to the model"
        print(f"the pipeline: BLEU {bleu(texts_of(results), references):.2f}, {total:.1f} s, {extra}")


def without_tags(markup: str) -> str:
    """Lists and paragraphs become lines, as a person would write them without markup."""
    return html.unescape(TAG.sub("", re.sub(r"(?:</?(?:ul|li|p)>)+", "\n", markup))).strip()


def contents(markup: str) -> dict[str, list[str]] | None:
    """The text inside each element, by the element's name, or None if the markup is not well formed."""
    try:
        root = ElementTree.fromstring(f"<root>{markup}</root>")
    except ElementTree.ParseError:
        return None
    found = defaultdict(list)
    for element in root.iterfind(".//*"):
        found[element.tag].append("".join(element.itertext()))
    return found


def inner_chrf(hypotheses: list[str], references: list[str]) -> float:
    """chrF of the elements' text. The n-th element of a name is compared with the n-th in the reference."""
    ours, theirs = [], []
    for hypothesis, reference in zip(hypotheses, references, strict=True):
        found = contents(hypothesis) or {}
        for name, texts in (contents(reference) or {}).items():
            theirs += texts
            ours += (found.get(name, []) + [""] * len(texts))[: len(texts)]
    return sacrebleu.corpus_chrf(ours, [theirs]).score


def by_fragment(translate: Any, sources: list[str]) -> list[str]:
    """The usual way: the text between each two tags is translated alone."""
    parts = [TAG.split(source) for source in sources]
    translated = iter(texts_of(translate([html.unescape(text) for one in parts for text in one[::2]])))
    for one in parts:
        one[::2] = [html.escape(next(translated), quote=False) for _ in one[::2]]
    return ["".join(one) for one in parts]


def markup(translate: Any, sources: list[str], references: list[str]) -> None:
    plain_references = [*map(without_tags, references)]
    print(f"without tags: BLEU {bleu(texts_of(translate([*map(without_tags, sources)])), plain_references):.2f}")
    ways = {"by alignment": texts_of(translate(sources, format="xml")), "by fragment": by_fragment(translate, sources)}
    for name, outputs in ways.items():
        whole = sum(
            contents(output) is not None and Counter(TAG.findall(output)) == Counter(TAG.findall(source))
            for source, output in zip(sources, outputs, strict=True)
        )
        print(
            f"{name}: BLEU {bleu([*map(without_tags, outputs)], plain_references):.2f}, "
            f"chrF inside tags {inner_chrf(outputs, references):.1f}, "
            f"{whole} of {len(sources)} well formed with every tag"
        )


def scale(flags: list[str], sources: list[str]) -> None:
    """Runs the command on growing files. The smallest gives the cost of starting."""
    # A child's peak memory would start from ours, so a small process in between starts the command.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stderr=subprocess.DEVNULL);"
        "usage = resource.getrusage(resource.RUSAGE_CHILDREN); print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)"
    )
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "source.txt"), Path(folder, "output.txt")
        for size in (100, 300_000, 3_000_000):
            with source.open("wb") as stream:
                for line in cycle(sources):
                    if stream.write(line.encode() + b"\n") and stream.tell() >= size:
                        break
            command = [sys.executable, "-m", "abreast_launcher", "translate", source, "--output", output, *flags]
            if size == 100:
                subprocess.run([*command, "--align"], check=True, capture_output=True)  # Builds the engine.
            seconds, kilobytes = subprocess.check_output([sys.executable, "-c", measure, *command]).split()
            print(f"{size:>9,} bytes: {float(seconds):.1f} CPU seconds, peak memory {int(kilobytes) / 1024:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["plain", "markup", "scale"])
    parser.add_argument("corpus")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--src-lang", default="en")
    parser.add_argument("--tgt-lang", default="de")
    parser.add_argument("--rounds", type=int, default=4, help="how often `plain` times each way")
    arguments = parser.parse_args()

    languages = {"src_lang": arguments.src_lang, "tgt_lang": arguments.tgt_lang}
    corpus = read_corpus(arguments.corpus, **languages, split="test", need_target=arguments.measure != "scale")
    sources = list(corpus["source"])
    if arguments.measure == "scale":
        scale(["--model", arguments.model, "--src-lang", arguments.src_lang, "--tgt-lang", arguments.tgt_lang], sources)
        return
    translate = transformers.pipeline("translation", model=arguments.model, **languages)
    translate(sources[:64], return_alignment=True)  # Builds the engine.
    if arguments.measure == "plain":
        plain(translate, languages, sources, list(corpus["target"]), arguments.rounds)
    else:
        markup(translate, sources, list(corpus["target"]))


if __name__ == "__main__":
    main()
