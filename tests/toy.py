"""A task that a tiny model learns in seconds: a rising run of source tokens, each with its one target token."""

import subprocess
import sys

import numpy as np
import torch
import transformers

import abreast
from abreast.trainers.rates import domain_scales

WORDS, FIRST, END = 14, 2, 1
LETTERS, NAMES = "abcdefghijkl", "MNOPQRSTUVWX"
QUIET = {"save_strategy": "no", "logging_strategy": "no", "disable_tqdm": True, "auto_bf16": False, "use_cpu": True}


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
    return abreast.RecoverSATTrainingArguments(str(folder), **QUIET | overrides)


@torch.no_grad()
def disturb_domains(model, size=1.0):
    """Makes each domain differ from the general path and from the others, by about this share of the states."""
    torch.manual_seed(1)
    scales = domain_scales(model, size)
    for name, weight in model.domains.named_parameters(prefix="domains"):
        if name.endswith("output.weight"):
            weight.normal_(std=scales[name])
    return model


def letter_tokenizer(ending=""):
    pieces = ["<pad>", "</s>", "<unk>", *(f"▁{letter}{ending}" for letter in LETTERS + NAMES)]
    pieces += [*"▁", *LETTERS, *NAMES, ending] if ending else []  # Letters that cannot be spelled would be protected.
    return transformers.T5Tokenizer([(piece, -1.0) for piece in pieces], extra_ids=0)


def letter_rows(count, seed=0):
    """A second toy language, as text: it names each of 12 letters by a capital, and reverses their order."""
    random, rows = np.random.default_rng(seed), []
    for _ in range(count):
        picked = random.permutation(12)[: random.integers(3, 7)]
        source, target = " ".join(LETTERS[i] for i in picked), " ".join(NAMES[i] for i in picked[::-1])
        rows.append(
            {"source": source, "target": target, "links": [(i, len(picked) - 1 - i) for i in range(len(picked))]}
        )
    return rows


def run_on_two_processes(script, *arguments):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    subprocess.run([*command, "--local-addr=127.0.0.1", script, *map(str, arguments)], check=True, timeout=400)
