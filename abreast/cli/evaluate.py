"""`abreast evaluate`."""

import json
from argparse import Namespace

from ..files import read_corpus, read_lines
from ..files.columns import rows_by_domain
from ..metrics.translation import score_translations
from ..sentences.steps import summarize, trace
from .align import score_links
from .common import Report, corpus_domains, open_pipeline, print_table, search_options


def run(arguments: Namespace) -> None:
    if not arguments.gold and (arguments.links or arguments.method or arguments.head):
        raise ValueError("Scoring word links needs --gold.")
    report = score_links(arguments) if arguments.gold else _translations(arguments)
    if arguments.json:
        print(json.dumps(report))
    else:
        print_table(report)


def _translations(arguments: Namespace) -> Report:
    """Segments are always scored beside the same model at K=1. A corpus's domains are also scored one by one."""
    languages = {"src_lang": arguments.src_lang, "tgt_lang": arguments.tgt_lang}
    corpus = read_corpus(arguments.file, target_file=arguments.target_file, split=arguments.split, **languages)
    sources, references = corpus["source"][:], corpus["target"][:]
    if arguments.translations:
        given = [*read_lines(arguments.translations)]
        return {arguments.translations: score_translations(given, references, arguments.tgt_lang)}

    pipeline, options = open_pipeline(arguments), search_options(arguments)
    translate = pipeline.translator.request(**options)
    domains = corpus_domains(corpus, translate) or [arguments.domain] * len(sources)
    parts = rows_by_domain(corpus)
    report = {}
    for num_segments in sorted({1, translate.settings.num_segments}):
        results = pipeline(sources, **options | {"num_segments": num_segments, "domain": domains})
        for name, rows in {"": range(len(sources)), **(parts if len(parts) > 1 else {})}.items():
            texts = [results[row]["translation_text"] for row in rows], [references[row] for row in rows]
            report[f"K={num_segments} {name}".strip()] = score_translations(*texts, translate.pair.tgt_lang)
    lengths = map(len, translate.pair.pieces(sources))
    if num_segments > 1 and (whole := [i for i, size in enumerate(lengths) if 0 < size <= translate.max_source_tokens]):
        found = trace(translate, [sources[i] for i in whole], [domains[i] for i in whole])
        report[f"K={num_segments}"] |= summarize(found)
    return report
