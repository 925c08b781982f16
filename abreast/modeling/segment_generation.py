"""`generate` with segments: Transformers' arguments and results around our own search."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig
from transformers.utils import ModelOutput

from .backend import TorchBackend, pad, unpad
from .decoding import Segment
from .network import Network
from .search import search
from .search_settings import SearchSettings, apply_options, gather_options, unsupported_options
from .segments_setup import require_segments


@dataclass
class SegmentedOutput(ModelOutput):
    """For each sentence, `segments` is None if it was not cut, and `guard` is "repaired", "redone", "kept" or None."""

    sequences: Tensor | None = None
    sequences_scores: Tensor | None = None
    segments: list[list[Segment] | None] | None = None
    guard: list[str | None] | None = None


def _generation_config(model: Network, given: GenerationConfig | None, options: dict[str, Any]) -> GenerationConfig:
    """The options in force. Only a beam count that the checkpoint brought with it gives way to the segments."""
    generation = copy.deepcopy(model.generation_config)
    generation.num_beams, generation.early_stopping = 1, None
    others = apply_options(generation, gather_options(given, options))
    unknown = [name for name, value in others.items() if value is not False]
    if refused := unknown + unsupported_options(generation):
        raise ValueError(f"Segments cannot honour {', '.join(refused)}. Leave it out, or pass num_segments=1.")
    return generation


def generate_segments(
    model: Network,
    inputs: Tensor | None,
    generation_config: GenerationConfig | None,
    num_segments: int,
    domains: Sequence[int] | None,
    *,
    input_ids: Tensor | None = None,
    attention_mask: Tensor | None = None,
    return_segments: bool = False,
    first_tokens: Sequence[int | None] | None = None,
    guard: bool | None = None,
    **options: Any,
) -> Tensor | SegmentedOutput:
    require_segments(model, num_segments)
    options.pop("labels", None)  # The stock trainer passes whole batches.
    generation = _generation_config(model, generation_config, options)
    input_ids = inputs if input_ids is None else input_ids
    if input_ids is None:
        raise ValueError("Segments need input_ids.")
    sources = unpad(input_ids, attention_mask, model.config.pad_token_id)
    if not all(sources):
        raise ValueError("A row of input_ids has no tokens.")
    model.check_length(max(map(len, sources)), "source")

    settings = replace(
        SearchSettings.from_generation_config(generation, num_segments),
        first_tokens=None if first_tokens is None else tuple(first_tokens),
        guard=first_tokens is None if guard is None else guard,
    )
    if not all(token is None or 0 <= token < model.config.output_size for token in first_tokens or ()):
        raise ValueError(f"first_tokens must be None or token ids below {model.config.output_size}: {first_tokens}.")
    found = [best for [best] in search(TorchBackend(model), sources, settings, domains)]
    rows = [[*settings.start, *one.tokens, *settings.ends[: settings.force_end or not one.capped]] for one in found]
    sequences = torch.from_numpy(pad(rows, model.config.pad_token_id)[0]).to(input_ids.device)
    if not (return_segments or generation.return_dict_in_generate):
        return sequences
    scores = torch.tensor([one.score for one in found], device=input_ids.device)
    return SegmentedOutput(sequences, scores, [one.segments for one in found], [one.guard for one in found])
