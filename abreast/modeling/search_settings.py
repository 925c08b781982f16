"""The generation options that our own searches honour."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from transformers import GenerationConfig, PreTrainedConfig

from .config import AbreastConfig
from .shortlist import Shortlist

# Options that have no effect on greedy or beam search, or that are read below.
_UNDERSTOOD = {
    *("bos_token_id", "pad_token_id", "eos_token_id", "decoder_start_token_id", "transformers_version", "use_cache"),
    *("temperature", "top_k", "top_p", "min_p", "typical_p", "epsilon_cutoff", "eta_cutoff", "cache_implementation"),
    *("max_length", "max_new_tokens", "min_length", "min_new_tokens", "forced_bos_token_id", "forced_eos_token_id"),
    *("num_beams", "num_return_sequences", "length_penalty", "early_stopping", "no_repeat_ngram_size"),
    *("suppress_tokens", "renormalize_logits", "output_scores", "return_dict_in_generate"),
}


def gather_options(given: GenerationConfig | None, options: dict[str, Any]) -> dict[str, Any]:
    """What a caller of `generate` asked for, by a config or by keywords."""
    options = ({} if given is None else given.to_diff_dict()) | options
    return {name: value for name, value in options.items() if value is not None and not name.startswith("_")}


def apply_options(generation: GenerationConfig, asked: dict[str, Any]) -> dict[str, Any]:
    """Sets the options that a config holds, with no slow validation, and returns the others."""
    others = {name: value for name, value in asked.items() if not hasattr(generation, name)}
    vars(generation).update({name: asked[name] for name in asked.keys() - others.keys()})
    return others


def unsupported_options(generation: GenerationConfig) -> list[str]:
    """The options in force that only stock `generate` implements."""
    defaults = GenerationConfig._get_default_generation_params()
    names = vars(GenerationConfig()).keys() - _UNDERSTOOD
    values = {name: getattr(generation, name) for name in sorted(names) if not name.startswith("_")}
    if all(len(word) == 1 for word in generation.bad_words_ids or ()):
        del values["bad_words_ids"]
    return [name for name, value in values.items() if value not in (None, False, defaults.get(name))]


@dataclass(frozen=True)
class SearchSettings:
    """The fields that `GenerationConfig` also has mean what they do there. Lengths count the tokens after `start`."""

    start: tuple[int, ...]  # The decoder's start token, and a forced first token such as a language.
    ends: tuple[int, ...]
    num_segments: int = 1
    num_beams: int = 1
    num_return_sequences: int = 1
    length_penalty: float = 1.0
    early_stopping: bool | str = False
    min_tokens: int = 0
    max_tokens: int | None = None
    force_end: bool = False
    no_repeat_ngram_size: int = 0
    suppressed: tuple[int, ...] = ()
    renormalize: bool = False
    first_tokens: tuple[int | None, ...] | None = None  # Forced on each segment that has one.
    guard: bool = True
    shortlist: Shortlist | None = None
    batch_size: int | None = None  # Segments sort their sources into batches of this size, or else take all at once.

    def __post_init__(self) -> None:
        for name in ("num_segments", "num_beams", "num_return_sequences"):
            check_count(name, getattr(self, name))
        if self.num_segments > 1:
            self._check_segments()
        if self.num_return_sequences > self.num_beams:
            raise ValueError(
                f"num_return_sequences={self.num_return_sequences} needs as many beams, but num_beams={self.num_beams}."
            )
        if self.max_tokens is not None and self.max_tokens < 1:
            raise ValueError("max_length or max_new_tokens leaves no room for a token.")

    def _check_segments(self) -> None:
        refused = {
            "num_beams": self.num_beams > 1,
            "num_return_sequences": self.num_return_sequences > 1,
            "min_length or min_new_tokens": self.min_tokens,
            "no_repeat_ngram_size": self.no_repeat_ngram_size,
        }
        if names := [name for name, given in refused.items() if given]:
            raise ValueError(f"Segments cannot honour {', '.join(names)}. Leave it out, or pass num_segments=1.")
        if self.first_tokens is not None and len(self.first_tokens) != self.num_segments:
            raise ValueError(f"first_tokens has {len(self.first_tokens)} entries for {self.num_segments} segments.")

    @classmethod
    def from_generation_config(cls, generation: GenerationConfig, num_segments: int = 1) -> Self:
        first = generation.decoder_start_token_id
        start = [generation.bos_token_id if first is None else first]
        if generation.forced_bos_token_id is not None:
            start.append(generation.forced_bos_token_id)
        ends = tuple(np.atleast_1d(generation.eos_token_id).tolist())
        bad_words = [word[0] for word in generation.bad_words_ids or () if word[0] not in ends]

        def after_start(new_tokens: int | None, length: int | None) -> int | None:
            total = length if new_tokens is None else new_tokens + 1
            return None if total is None else total - len(start)

        same = ("num_beams", "num_return_sequences", "length_penalty", "early_stopping", "no_repeat_ngram_size")
        return cls(
            start=tuple(start),
            ends=ends,
            num_segments=num_segments,
            min_tokens=max(after_start(generation.min_new_tokens, generation.min_length) or 0, 0),
            max_tokens=after_start(generation.max_new_tokens, generation.max_length),
            force_end=generation.forced_eos_token_id is not None,
            suppressed=(*bad_words, *(generation.suppress_tokens or ())),
            renormalize=bool(generation.renormalize_logits),
            **{name: getattr(generation, name) for name in same if getattr(generation, name) is not None},
        )

    def caps(self, config: PreTrainedConfig, sources: Sequence[Sequence[int]]) -> np.ndarray:
        """How many tokens each sentence may get, the end token included. By default, more than any language needs."""
        caps = np.array([self.max_tokens or self.min_tokens + 3 * len(source) + 20 for source in sources])
        limit = position_limit(config)
        return caps if limit is None else np.minimum(caps, limit + 1 - len(self.start))


def position_limit(config: PreTrainedConfig) -> int | None:
    """The rows of the model's position table, if it has one."""
    if isinstance(config, AbreastConfig):
        return None if config.relative_buckets else config.max_positions
    return getattr(config, "max_position_embeddings", None)


def source_limit(config: PreTrainedConfig) -> int:
    """The longest source to translate in one piece. Without a table, it is the length that T5 was trained on."""
    return position_limit(config) or getattr(config, "max_positions", 512)


def check_count(name: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
        raise ValueError(f"{name} must be a whole number, 1 or more, not {value!r}.")
