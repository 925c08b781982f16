"""The engine beside CTranslate2 int8 at the sizes of OPUS-MT and NLLB-600M, on random weights.

    python benchmarks/sizes.py [opus-mt nllb-600m]

Random weights never end a sentence, so both read 28 token ids and write exactly 30. There is no shortlist.
"""

import argparse
import os
import tempfile
from functools import partial
from typing import Any

import ctranslate2
import numpy as np
import transformers
from ctranslate2.converters import TransformersConverter
from features import in_turns, show

import abreast
from abreast.engine.backend import OnnxBackend
from abreast.engine.batching import run_batches
from abreast.engine.precision import native_int8
from abreast.modeling.batches import make_batches
from abreast.modeling.search import search
from abreast.modeling.search_settings import SearchSettings

SOURCE_TOKENS, TARGET_TOKENS, BATCH_SIZE = 28, 30, 32
SINGLE_SENTENCES, BULK_ROUNDS = 12, 4  # One round alone moves a ratio by a third on a shared machine.


def shape(width: int, layers: int, heads: int, vocab_size: int) -> dict[str, Any]:
    sizes = {"layers": layers, "attention_heads": heads, "ffn_dim": 4 * width}
    both = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    return both | {"d_model": width, "vocab_size": vocab_size, "scale_embedding": True, "forced_eos_token_id": None}


CONFIGS = {
    "opus-mt": lambda: transformers.MarianConfig(
        **shape(512, 6, 8, 58101), activation_function="swish", pad_token_id=58100, decoder_start_token_id=58100
    ),
    "nllb-600m": lambda: transformers.M2M100Config(**shape(1024, 12, 16, 256206)),
}


class Converter(TransformersConverter):
    """Converts a model in memory, whose tokens are named by their ids."""

    def __init__(self, model: Any, folder: str) -> None:
        model.config.save_pretrained(folder)
        super().__init__(folder)
        self.model = model

    def load_model(self, *arguments: Any, **options: Any) -> Any:
        return self.model

    def load_tokenizer(self, *arguments: Any, **options: Any) -> Any:
        from tokenizers import Tokenizer, models

        config = self.model.config
        names = {config.eos_token_id: "</s>", config.pad_token_id: "<pad>", 3: "<unk>"}
        vocabulary = {names.get(token, str(token)): token for token in range(config.vocab_size)}
        special = {"eos_token": "</s>", "bos_token": "</s>", "pad_token": "<pad>", "unk_token": "<unk>"}
        return transformers.TokenizersBackend(tokenizer_object=Tokenizer(models.WordLevel(vocabulary)), **special)


def measure(name: str, folder: str, cores: int) -> None:
    stock = transformers.AutoModelForSeq2SeqLM.from_config(CONFIGS[name]()).eval()
    engine = OnnxBackend(abreast.AbreastForTranslation.from_stock(stock), native_int8())
    converted = Converter(stock, folder).convert(f"{folder}/converted", quantization="int8")
    settings = SearchSettings((stock.config.decoder_start_token_id,), (-1,), max_tokens=TARGET_TOKENS)
    sources = np.random.default_rng(0).integers(10, 50_000, (cores * BATCH_SIZE, SOURCE_TOKENS)).tolist()

    def theirs(workers: int, threads: int) -> Any:
        model = ctranslate2.Translator(converted, compute_type="int8", inter_threads=workers, intra_threads=threads)
        lengths = {"min_decoding_length": TARGET_TOKENS, "max_decoding_length": TARGET_TOKENS}
        return lambda rows: model.translate_batch(
            [[*map(str, row)] for row in rows], beam_size=1, max_batch_size=BATCH_SIZE, **lengths
        )

    def ours(backend: OnnxBackend, workers: int, rows: list[list[int]]) -> None:
        batches = make_batches([*map(len, rows)], BATCH_SIZE)
        run_batches(lambda batch: search(backend, [rows[i] for i in batch], settings), batches, workers)

    works = {"abreast": partial(ours, engine, 1), **{f"CTranslate2, {n} threads": theirs(1, n) for n in {1, cores}}}
    singles = [[row] for row in sources[: 1 + SINGLE_SENTENCES]]
    show(f"{name}, ms for one sentence", in_turns(works, singles), 1000 / SINGLE_SENTENCES)
    works = {"abreast": partial(ours, engine.single_threaded(), cores), "CTranslate2": theirs(cores, 1)}
    rounds = [sources[:1], *[sources] * BULK_ROUNDS]
    show(f"{name}, ms a sentence in bulk", in_turns(works, rounds), 1000 / len(sources) / BULK_ROUNDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sizes", nargs="*", default=[*CONFIGS])
    for name in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["ABREAST_CACHE"] = folder
            measure(name, folder, os.cpu_count() or 1)


if __name__ == "__main__":
    main()
