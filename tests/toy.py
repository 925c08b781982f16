"""A task that a tiny model learns in seconds: a rising run of source tokens, each with its one target token."""

import numpy as np
import torch

import abreast

WORDS, FIRST, END = 14, 2, 1


def toy_pairs(count, seed=0):
    random = np.random.default_rng(seed)
    sources = [FIRST + np.sort(random.permutation(WORDS)[: random.integers(6, 8)]) for _ in range(count)]
    return [
        {
            "input_ids": [*source.tolist(), END],
            "labels": [*(source + WORDS).tolist(), END],
            "links": [[i, i] for i in range(len(source))],
        }
        for source in sources
    ]


def toy_model(**overrides):
    torch.manual_seed(0)
    sizes = {"vocab_size": FIRST + 2 * WORDS, "hidden_size": 48, "encoder_ffn_size": 64, "decoder_ffn_size": 64}
    sizes |= {"encoder_layers": 1, "decoder_layers": 2, "encoder_heads": 4, "decoder_heads": 4, "max_positions": 64}
    return abreast.RecoverSATForTranslation(
        abreast.AbreastConfig(**sizes | {"dropout": 0.0, "init_std": 0.1} | overrides)
    )


def quiet_arguments(folder, **overrides):
    quiet = {"save_strategy": "no", "logging_strategy": "no", "disable_tqdm": True, "auto_bf16": False, "use_cpu": True}
    return abreast.RecoverSATTrainingArguments(str(folder), **quiet | overrides)
