"""`abreast domains`."""

from argparse import Namespace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..engine.batching import run_batches
from ..files import read_corpus, write_whole
from ..files.columns import rows_by_domain
from ..metrics.domain_pictures import bleu_grid, state_maps
from ..metrics.translation import score_translations
from ..modeling.batches import make_batches
from ..sentences.translator import SentenceTranslator
from .common import open_pipeline, print_table

_DRAWN = 150  # Sentences of each domain.


def mean_states(translate: SentenceTranslator, sentences: list[str], domains: list[str]) -> np.ndarray:
    """[2, sentences, width]: each sentence's encoder states, averaged, before and after its transformation."""
    assert translate.translator.backends is not None
    pair, indices = translate.pair, translate.domain_indices(sentences, domains)
    backend, limit = translate.translator.backends.get(pair), translate.max_source_tokens
    sources = [pair.frame(pieces[:limit]) for pieces in pair.pieces(sentences)]

    def pool(batch: list[int]) -> list[np.ndarray]:
        encoded = backend.encode([sources[i] for i in batch], [indices[i] for i in batch])
        states = np.stack([*map(backend.numpy, (encoded.states, backend.transform(encoded)))], 1)
        return [own[:, len(pair.source_lead) : len(sources[i])].mean(1) for own, i in zip(states, batch, strict=True)]

    return np.stack(run_batches(pool, make_batches([*map(len, sources)], translate.batch_size)), 1)


def run(arguments: Namespace) -> None:
    languages = {"src_lang": arguments.src_lang, "tgt_lang": arguments.tgt_lang}
    corpus = read_corpus(arguments.file, split=arguments.split, need_domain=True, **languages)
    sources, references, parts = corpus["source"][:], corpus["target"][:], rows_by_domain(corpus)
    pipeline, options = open_pipeline(arguments), languages | {"batch_size": arguments.batch_size}
    translate = pipeline.translator.request(**options)
    drawn = [(sources[row], name) for name, rows in parts.items() for row in rows[:: -(-len(rows) // _DRAWN)]]
    sentences, names = map(list, zip(*drawn, strict=True))
    folder = Path(arguments.output_dir)
    folder.mkdir(parents=True, exist_ok=True)
    with write_whole(folder / "states.svg") as file:
        before, after = mean_states(translate, sentences, names)
        file.write(state_maps(before, after, names))

    scores = {}
    for path in tqdm([*parts, None], desc="Translating", unit=" paths", delay=3):
        texts = [result["translation_text"] for result in pipeline(sources, domain=path, **options)]
        scores[path or "(general)"] = {
            name: score_translations([texts[i] for i in rows], [references[i] for i in rows], arguments.tgt_lang)[
                "bleu"
            ]
            for name, rows in parts.items()
        }
    with write_whole(folder / "bleu.svg") as file:
        file.write(bleu_grid(scores))
    print_table(scores)
