"""`abreast translate`."""

import sys
from argparse import Namespace
from itertools import chain, islice

from tqdm import tqdm

from .. import processes
from ..files import write_whole
from ..files.entries import read_entries
from .common import join_processes, open_pipeline, search_options, windows


def run(arguments: Namespace) -> None:
    join_processes(arguments)
    from_stdin = arguments.file in (None, "-")
    path = None if from_stdin else arguments.file
    entries, format = read_entries(path, arguments.format, arguments.field, arguments.src_lang)
    inputs = [path, arguments.glossary] if arguments.glossary else [path]
    with write_whole(arguments.output, inputs=inputs) as output:
        first = [] if from_stdin else [*islice(entries, 1)]  # A bad file is reported before the model loads.
        translate = open_pipeline(arguments)
        options = search_options(arguments) | {
            "format": format,
            "glossary": arguments.glossary,
            "split_sentences": not arguments.no_split,
            "return_alignment": arguments.align,
        }
        translate([], **options)
        is_quiet = not processes.is_main() or (from_stdin and sys.stdin.isatty())
        with tqdm(desc="Translating", unit=" sentences", delay=3, disable=is_quiet) as bar:
            options["_progress"] = lambda done: bar.update(done * processes.count())
            for window in windows(chain(first, entries), from_stdin):
                results = processes.spread(lambda texts: translate(texts, **options), [entry.text for entry in window])
                for entry, result in zip(window, results, strict=True):
                    output.write(entry.written(result, as_json=arguments.json or arguments.align))
                    for warning in result.get("warnings", ()) if processes.is_main() else ():
                        bar.write(f"abreast: {entry.place}: {warning}", sys.stderr)
                output.flush()
