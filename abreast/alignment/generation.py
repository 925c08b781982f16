"""`generate(..., return_alignment=True)`: words and links for ids that are already translated."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from torch import Tensor
from transformers import AutoTokenizer, PreTrainedTokenizerBase
from transformers.utils import ModelOutput

from abreast.modeling.model import AbreastForTranslation
from abreast.tokenization.languages import TOKENIZER_LOCK, LanguagePair, language_tokens, task_languages

from .aligner import Aligner
from .result import Alignment

_USUAL_PREFIX = re.compile(r"(?i:translate \w+ to \w+:)|>>\w+<<")


@dataclass
class AlignedOutput(ModelOutput):
    sequences: Tensor | None = None
    alignments: list[Alignment] | None = None


@lru_cache(maxsize=4)
def _own_tokenizer(name: str) -> PreTrainedTokenizerBase:
    if not name:
        raise ValueError("return_alignment needs the tokenizer of a model that was not loaded: pass tokenizer=.")
    return AutoTokenizer.from_pretrained(name)


def _source_text(tokenizer: Any, ids: list[int], controls: set[int]) -> str:
    """A letter that the vocabulary lacks stays as the unknown token, so that the text encodes as it did."""
    ids = [token for token in ids if token not in controls or token == tokenizer.unk_token_id]
    if getattr(tokenizer, "separate_vocabs", False):  # Marian would decode with the target's vocabulary.
        pieces = {id_: piece for piece, id_ in tokenizer.encoder.items()}
        return "".join(pieces[token] for token in ids).replace("▁", " ").strip()
    with TOKENIZER_LOCK:
        return tokenizer.decode(ids, clean_up_tokenization_spaces=False).strip()


def _split_prefix(config: Any, text: str) -> tuple[str, tuple[str, str] | None]:
    """The prefix that the text begins with, which may be empty, and the two languages if the model names them."""
    for name, task in (config.task_specific_params or {}).items():
        if (prefix := task.get("prefix", "").strip()) and text.startswith(prefix):
            return prefix, task_languages(name)
    own = (getattr(config, "prefix", None) or "").strip()
    match = _USUAL_PREFIX.match(text)
    return own if own and text.startswith(own) else match[0] if match else "", None


def add_alignments(
    model: AbreastForTranslation, output: Any, input_ids: Tensor, tokenizer: PreTrainedTokenizerBase | None
) -> ModelOutput:
    """`output` with `alignments`, one for each sequence. The prefix and the languages are read from the ids."""
    tokenizer = tokenizer or _own_tokenizer(model.config.name_or_path)
    sequences = (output if isinstance(output, Tensor) else output.sequences).tolist()
    sources = input_ids.repeat_interleave(len(sequences) // len(input_ids), 0).tolist()
    names = {id_: name for name, id_ in language_tokens(tokenizer).items()}
    controls = {*tokenizer.all_special_ids, *names}

    by_direction = defaultdict(list)
    for row, sides in enumerate(zip(sources, sequences, strict=True)):
        text = _source_text(tokenizer, sides[0], controls)
        prefix, named = _split_prefix(model.config, text)
        codes = named or (next((names[token] for token in ids if token in names), None) for ids in sides)
        by_direction[(*codes, prefix)].append((row, text[len(prefix) :].lstrip()))

    alignments: dict[int, Alignment] = {}
    for (src_lang, tgt_lang, prefix), group in by_direction.items():
        rows, texts = zip(*group, strict=True)
        languages = LanguagePair(tokenizer, model.config, model.generation_config, src_lang, tgt_lang, prefix)
        aligner = Aligner(model, tokenizer, src_lang, tgt_lang, prefix=prefix, engine="torch")
        found = aligner.align(texts, [languages.decode(sequences[row]) for row in rows])
        alignments.update(zip(rows, found, strict=True))
    output = AlignedOutput(output) if isinstance(output, Tensor) else output
    output["alignments"] = [alignments[row] for row in range(len(sequences))]
    return output
