"""`abreast steps`."""

from argparse import Namespace

from ..files import read_lines
from ..sentences.steps import draw, trace
from .common import open_pipeline, search_options


def run(arguments: Namespace) -> None:
    translate = open_pipeline(arguments).translator.request(**search_options(arguments))
    for line in read_lines(arguments.file):
        if line.strip():
            print(draw(translate.pair, line, trace(translate, [line])[0]), end="\n\n", flush=True)
