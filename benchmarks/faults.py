"""How often a first search has a fault, and what trying again does for those sentences.

python -m benchmarks.faults test.jsonl.gz
"""

from argparse import ArgumentParser
from collections import Counter
from time import perf_counter
from typing import Any
from unittest.mock import patch

from transformers import pipeline

from abreast.files import read_corpus
from abreast.metrics.translation import score_translations
from abreast.sentences import attempts
from abreast.sentences.faults import Fault


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--src-lang", default="en")
    parser.add_argument("--tgt-lang", default="de")
    arguments = parser.parse_args()
    languages = {"src_lang": arguments.src_lang, "tgt_lang": arguments.tgt_lang}
    corpus = read_corpus(arguments.corpus, **languages)
    sources, references = [*corpus["source"]], [*corpus["target"]]
    translate = pipeline("translation", model=arguments.model, **languages)
    translate(sources[:200])
    improve, rounds = attempts.Attempts.improve, []

    def recorded(self: attempts.Attempts, jobs: Any, first: list[attempts.Attempt], *rest: Any) -> Any:
        start = perf_counter()
        best = improve(self, jobs, first, *rest)
        rounds.append((first, best, perf_counter() - start))
        return best

    with patch.object(attempts.Attempts, "improve", lambda self, jobs, first, *rest: first):
        before = [result["translation_text"] for result in translate(sources)]
    with patch.object(attempts.Attempts, "improve", recorded):
        start = perf_counter()
        after = [result["translation_text"] for result in translate(sources)]
        share = sum(seconds for *_, seconds in rounds) / (perf_counter() - start)

    print(f"{len(rounds[0][0])} different sentences; trying again takes {share:.1%} of the time")
    for name, found in zip(("First", "Left"), rounds[0], strict=False):
        print(name, dict(Counter(attempt.fault.name for attempt in found if attempt.fault is not Fault.NONE)))
    changed = [row for row, text in enumerate(after) if text != before[row]]
    for name, texts in (("Before", before), ("After", after)):
        bleu = score_translations(texts, references, arguments.tgt_lang)["bleu"]
        own = [texts[row] for row in changed], [references[row] for row in changed]
        chrf = score_translations(*own, arguments.tgt_lang)["chrf"]
        print(f"{name}: BLEU {bleu:.2f}, and chrF {chrf:.1f} on the {len(changed)} lines that changed")


if __name__ == "__main__":
    main()
