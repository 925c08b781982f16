"""`abreast translate`."""

import json
import sys
from argparse import Namespace
from itertools import chain, islice

from tqdm import tqdm

from ..files import read_lines
from .common import open_pipeline, search_options, windows


def run(arguments: Namespace) -> None:
    lines = read_lines(arguments.file)
    first = [*islice(lines, 1)] if arguments.file else []  # A missing file is reported before the model loads.
    translate, options = open_pipeline(arguments), search_options(arguments)
    translate([], **options)

    number = 0
    interactive = arguments.file is None and sys.stdin.isatty()
    with tqdm(desc="Translating", unit=" lines", delay=3, disable=interactive) as bar:
        for window in windows(chain(first, lines), from_stdin=arguments.file is None):
            for result in translate(window, **options):
                number += 1
                print(json.dumps(result, ensure_ascii=False) if arguments.json else result["translation_text"])
                for warning in result.get("warnings", ()):
                    bar.write(f"abreast: line {number}: {warning}", sys.stderr)
            sys.stdout.flush()
            bar.update(len(window))
