"""`abreast evaluate`."""

import json
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from ..files import read_corpus, read_lines
from ..metrics.translation import score_translations
from ..sentences.steps import summarize, trace
from .align import score_links
from .common import open_pipeline, search_options

Report = dict[str, dict[str, float]]  # Figures by name, for each thing that was measured.


def run(arguments: Namespace) -> None:
    if not arguments.gold and (arguments.links or arguments.method or arguments.head):
        raise ValueError("Scoring word links needs --gold.")
    report = score_links(arguments) if arguments.gold else _translations(arguments)
    print(json.dumps(report) if arguments.json else _table(report))


def _translations(arguments: Namespace) -> Report:
    """Segments are always scored beside the same model at K=1."""
    languages = {"src_lang": arguments.src_lang, "tgt_lang": arguments.tgt_lang}
    corpus = read_corpus(arguments.file, target_file=arguments.target_file, split=arguments.split, **languages)
    sources, references = corpus["source"][:], corpus["target"][:]
    if arguments.translations:
        given = [*read_lines(arguments.translations)]
        return {arguments.translations: score_translations(given, references, arguments.tgt_lang)}

    pipeline, options = open_pipeline(arguments), search_options(arguments)

    def score(options: Mapping[str, Any]) -> dict[str, float]:
        texts = [result["translation_text"] for result in pipeline(sources, **options)]
        return score_translations(texts, references, arguments.tgt_lang)

    translate = pipeline.translator.request(**options)
    num_segments = translate.settings.num_segments
    report = {"K=1": score({**options, "num_segments": 1})}
    if num_segments > 1:
        lengths = map(len, translate.pair.pieces(sources))
        whole = [text for text, size in zip(sources, lengths, strict=True) if 0 < size <= translate.max_source_tokens]
        report[f"K={num_segments}"] = score(options) | (summarize(trace(translate, whole)) if whole else {})
    return report


def _table(report: Report) -> str:
    names = [*dict.fromkeys(name for figures in report.values() for name in figures)]
    rows = [["", *names]]
    for label, figures in report.items():
        rows.append([label, *(f"{figures[name]:.2f}" if name in figures else "" for name in names)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)).rstrip() for row in rows)
