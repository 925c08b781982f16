"""`abreast distill`."""

import sys
from argparse import Namespace
from pathlib import Path

from .. import processes
from ..files import read_corpus
from ..sentences.distillation import distill
from .common import corpus_domains, join_processes, open_pipeline, search_options


def run(arguments: Namespace) -> None:
    if Path(arguments.file).resolve() == Path(arguments.output).resolve():
        raise ValueError(f"{arguments.output} is also the input; write the output to another file")
    output = arguments.output
    join_processes(arguments)
    source, target = arguments.src_lang, arguments.tgt_lang
    corpus = read_corpus(arguments.file, src_lang=source, tgt_lang=target, split=arguments.split, need_target=False)
    others = [name for name in corpus.column_names if name not in ("source", "target")]
    translate = open_pipeline(arguments).translator.request(**search_options(arguments))
    columns = corpus.select_columns(others) if others else None
    left_out = distill(
        translate, corpus["source"][:], output, (source, target), columns, corpus_domains(corpus, translate)
    )
    message = f"Wrote {len(corpus) - left_out:,} pairs to {output}."
    if left_out:
        message += f" Left out {left_out:,} that were blank, too long, or looped in translation."
    if processes.is_main():
        print(message, file=sys.stderr)
