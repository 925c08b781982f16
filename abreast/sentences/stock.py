"""Stock `generate` in place of our search, for other model types and for options such as sampling."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import GenerationConfig, PreTrainedModel

from ..modeling.backend import pad
from ..modeling.decoding import Hypothesis
from ..modeling.domains import GENERAL
from ..modeling.search_settings import SearchSettings


def search_with_generate(
    model: PreTrainedModel,
    sources: Sequence[Sequence[int]],
    settings: SearchSettings,
    domains: Sequence[int],
    generation: GenerationConfig,
    arguments: dict[str, Any],
) -> list[list[Hypothesis]]:
    """`settings` is what `generation` says, and `arguments` are those of `generate` that no config holds."""
    lead = len(settings.start)
    cap = int(settings.caps(model.config, sources).max())
    changes = {"max_length": lead + cap, "max_new_tokens": None, "return_dict_in_generate": True}
    changes |= {"output_scores": (generation.num_beams or 1) > 1, "no_repeat_ngram_size": settings.no_repeat_ngram_size}
    generation = GenerationConfig.from_dict(generation.to_dict() | changes)
    tokens, mask = (torch.from_numpy(array).to(model.device) for array in pad(sources, generation.pad_token_id or 0))
    if max(domains) != GENERAL:
        arguments = arguments | {"domain": torch.tensor(domains)}
    output = model.generate(input_ids=tokens, attention_mask=mask.long(), generation_config=generation, **arguments)

    found = []
    scores = output.get("sequences_scores")
    for i, row in enumerate(output.sequences[:, lead:].tolist()):
        length = next((at for at, token in enumerate(row) if token in settings.ends), len(row))
        capped = length >= cap - settings.force_end
        found.append(Hypothesis(row[:length], torch.nan if scores is None else scores[i].item(), capped))
    count = len(found) // len(sources)
    return [found[i : i + count] for i in range(0, len(found), count)]
