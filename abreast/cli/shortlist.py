"""`abreast shortlist`."""

import sys
from argparse import Namespace
from pathlib import Path

from transformers import AutoTokenizer

from ..engine.shortlist_builder import build_shortlist
from ..files import read_corpus
from ..modeling.model import AbreastForTranslation
from ..tokenization.languages import LanguagePair


def run(arguments: Namespace) -> None:
    if Path(arguments.output).suffix != ".safetensors" or not Path(arguments.output).parent.is_dir():
        raise ValueError(f"--output must be a .safetensors file in a folder that exists, not {arguments.output}")
    languages = {"src_lang": arguments.src_lang, "tgt_lang": arguments.tgt_lang}
    corpora = [read_corpus(file, **languages) for file in arguments.files]
    sources, targets = ([text for corpus in corpora for text in corpus[side][:]] for side in ("source", "target"))
    model = AbreastForTranslation.from_pretrained(arguments.model)
    pair = LanguagePair(
        AutoTokenizer.from_pretrained(arguments.model), model.config, model.generation_config, **languages
    )
    shortlist = build_shortlist(model.config, pair, sources, targets, arguments.common, arguments.per_token)
    shortlist.save(arguments.output, model)
    print(f"Wrote a shortlist from {len(sources):,} pairs to {arguments.output}.", file=sys.stderr)
