"""The network as a Transformers model: `from_pretrained`, `forward` and `generate`."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import EncoderDecoderCache, GenerationMixin, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput
from transformers.utils import ModelOutput

from ..hub_cards.card import replace_blank_card
from . import relations
from .backend import unpad
from .config import AbreastConfig
from .conversion import convert
from .domain_choice import DomainArgument, DomainChoice, per_row
from .domains import GENERAL, adapt, in_domains, transform
from .loading import load_checked, load_config, load_stock
from .network import Network, Queries
from .search_settings import check_count
from .segment_generation import generate_segments

IGNORED = -100


@dataclass
class TranslationOutput(ModelOutput):
    loss: Tensor | None = None
    logits: Tensor | None = None
    cache: EncoderDecoderCache | None = None
    cross_attentions: tuple[Tensor, ...] | None = None
    decoder_attentions: None = None  # Stock `generate` reads it.


class AbreastForTranslation(Network, GenerationMixin):
    """A T5, Marian, BART, mBART or M2M100/NLLB translator, or a new one built from an `AbreastConfig`."""

    add_alignments: ClassVar[Callable[..., ModelOutput]]  # Set by `registration`: alignment builds on this module.

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | Path, *args: Any, **kwargs: Any) -> Self:
        """Loads one of our checkpoints, or converts a stock one of a supported family."""
        if isinstance(load_config(pretrained_model_name_or_path, kwargs), AbreastConfig):
            return load_checked(super().from_pretrained, pretrained_model_name_or_path, *args, **kwargs)
        stock, report = load_stock(pretrained_model_name_or_path, *args, **kwargs | {"output_loading_info": True})
        model = cls.from_stock(stock)
        return (model, report) if kwargs.get("output_loading_info") else model  # type: ignore[return-value]

    @classmethod
    def from_stock(cls, stock: PreTrainedModel) -> Self:
        """Converts a loaded stock model. The two share their weights' memory."""
        config, weights = convert(stock)
        with torch.device("meta"):
            model = cls(config)
        model.load_state_dict(weights, assign=True)
        model.generation_config = copy.deepcopy(stock.generation_config)
        model.generation_config._from_model_config = False
        return model.eval()

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Does nothing: the stock method would make the next save copy our source into the checkpoint."""

    def _upload_modified_files(self, working_dir: str | Path, repo_id: str, *args: Any, **kwargs: Any) -> Any:
        replace_blank_card(working_dir, self.config, repo_id)
        return super()._upload_modified_files(working_dir, repo_id, *args, **kwargs)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.embedding.weight.device)

    def encode_source(
        self, input_ids: Tensor | None, attention_mask: Tensor | None = None, inputs_embeds: Tensor | None = None
    ) -> Tensor:
        """`encode` for padded ids, or for their embeddings."""
        embeddings = self.embedding(input_ids) if inputs_embeds is None else inputs_embeds
        mask = _as_mask(attention_mask, embeddings)
        self.check_length(mask.shape[1], "source")
        positions, layout = relations.source_positions(mask), relations.encoder_relations(self.config, mask)
        return self.encode(embeddings, self.tensor(positions), self.tensor(layout))

    def domain_indices(
        self, domain: DomainArgument | Tensor, input_ids: Tensor | None, attention_mask: Tensor | None, rows: int
    ) -> list[int]:
        """Each row's place in `config.domains`, or -1 for the general path. A tensor holds such places already."""
        if domain is None:
            return [GENERAL] * rows
        if isinstance(domain, Tensor):
            return domain.tolist()
        choice = DomainChoice(self)
        if input_ids is None:
            return [*map(choice.index, per_row(domain, rows))]
        return choice.indices(domain, unpad(input_ids, attention_mask, self.config.pad_token_id))

    def transform_source(self, states: Tensor, mask: np.ndarray, domains: Sequence[int]) -> Tensor:
        """The encoder's states after each row's transformation."""
        if max(domains) == GENERAL:
            return states
        layout = self.tensor(relations.encoder_relations(self.config, mask))
        return in_domains(partial(transform, self), domains, states, layout)

    def adapt_target(self, states: Tensor, domains: Sequence[int]) -> Tensor:
        """The decoder's states after each row's adapter."""
        return in_domains(partial(adapt, self), domains, states)

    def decode_target(self, tokens: Tensor, source: Tensor, mask: np.ndarray, domains: Sequence[int]) -> Tensor:
        """The states that predict what follows each of `tokens`, left to right. `source` is already transformed."""
        self.check_length(tokens.shape[1], "target")
        queries = Queries(tokens, *map(self.tensor, relations.left_to_right(self.config, mask, tokens.shape[1])))
        return self.adapt_target(self.decode(queries, self.remember(source))[0], domains)

    def prepare_decoder_input_ids_from_labels(self, labels: Tensor) -> Tensor:
        labels = labels.masked_fill(labels == IGNORED, self.config.pad_token_id)
        if self.config.family == "mbart":  # It starts from the last token of the labels, a language or the end.
            first = labels.gather(1, (labels != self.config.pad_token_id).sum(1, keepdim=True) - 1)
        else:
            start = self.config.decoder_start_token_id
            first = torch.full_like(labels[:, :1], self.config.pad_token_id if start is None else start)
        return torch.cat([first, labels[:, :-1]], 1)

    def __call__(self, *args: Any, domain: DomainArgument = None, **kwargs: Any) -> Any:
        """If `forward` named `domain`, the stock Trainer would keep such a column, on which its collator fails."""
        return super().__call__(*args, **kwargs if domain is None else kwargs | {"in_domain": domain})

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        decoder_attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        encoder_outputs: BaseModelOutput | None = None,
        cache: EncoderDecoderCache | None = None,
        use_cache: bool | None = None,
        output_attentions: bool | None = None,
        return_dict: bool | None = None,
        in_domain: DomainArgument | Tensor = None,
    ) -> TranslationOutput | tuple[Any, ...]:
        """The left-to-right pass, with the stock classes' arguments. `output_attentions` gives cross-attention."""
        if decoder_input_ids is None:
            if labels is None:
                raise ValueError("Pass `labels` or `decoder_input_ids`.")
            decoder_input_ids = self.prepare_decoder_input_ids_from_labels(labels)
        if encoder_outputs is None:
            source = self.encode_source(input_ids, attention_mask, inputs_embeds)
        else:
            source = encoder_outputs[0]

        seen, length = 0 if cache is None else cache.get_seq_length(), decoder_input_ids.shape[1]
        self.check_length(seen + length, "target")
        positions = np.arange(seen + length)[None]
        self_relations = relations.decoder_relations(self.config, positions[:, seen:], positions)
        if decoder_attention_mask is not None:
            self_relations = self_relations * _as_mask(decoder_attention_mask, source)[:, None, :]
        mask = _as_mask(attention_mask, source)
        domains = self.domain_indices(in_domain, input_ids, attention_mask, len(source))
        cross_relations = relations.source_relations(mask, length)
        queries = Queries(decoder_input_ids, *map(self.tensor, (positions[:, seen:], self_relations, cross_relations)))

        if seen:
            memory, past = _read_cache(cache)
        else:
            memory, past = self.remember(self.transform_source(source, mask, domains)), None
        maps: list[Tensor] | None = [] if output_attentions else None
        states, present = self.decode(queries, memory, past, maps)
        if cache is not None:
            for layer, (keys, values) in enumerate(present):
                cache.self_attention_cache.update(keys[:, :, seen:], values[:, :, seen:], layer)
                if not seen:
                    cache.cross_attention_cache.update(*memory[layer], layer)

        logits = self.project(self.adapt_target(states, domains))
        loss = None if labels is None else functional.cross_entropy(logits.flatten(0, 1).float(), labels.flatten())
        output = TranslationOutput(loss, logits, cache, tuple(maps) if maps else None)
        return output.to_tuple() if return_dict is False else output

    def generate(
        self,
        inputs: Tensor | None = None,
        generation_config: Any = None,
        num_segments: int | None = None,
        return_alignment: bool = False,
        domain: DomainArgument | Tensor = None,
        **kwargs: Any,
    ) -> Any:
        """Stock `generate` at `num_segments=1`. Above that it writes segments, and also takes:

        `return_segments`: gives a `SegmentedOutput`, with each sentence's segments and deleted ones marked.
        `first_tokens`: a token id or None for each segment, forced as its first. There are then exactly that many.
        `guard`: whether to repair or redo a doubtful sentence. It is on unless tokens are forced.

        With `return_alignment`, at any K, the output has `sequences` and an `Alignment` for each in `alignments`.
        Its words come from `tokenizer`, which defaults to the checkpoint's.

        `domain` is a name, "auto", or a list of those with None for the general path. An output that is more than a
        tensor then has `domains`, the name or None for each source.
        """
        source, domains = kwargs.get("input_ids", inputs), None
        if domain is not None:
            given = (source, kwargs.get("inputs_embeds"), (kwargs.get("encoder_outputs") or [None])[0])
            rows = next((len(tensor) for tensor in given if tensor is not None), 1)
            domains = self.domain_indices(domain, source, kwargs.get("attention_mask"), rows)
        if return_alignment:
            tokenizer = kwargs.get("tokenizer")
            if source is None:
                raise ValueError("return_alignment needs input_ids.")
            if "stop_strings" not in kwargs:
                kwargs.pop("tokenizer", None)
            output = self._generate(inputs, generation_config, num_segments, domains, **kwargs)
            output = type(self).add_alignments(self, output, source, tokenizer)
        else:
            output = self._generate(inputs, generation_config, num_segments, domains, **kwargs)
        if domains is not None and isinstance(output, ModelOutput):
            output["domains"] = [*map(DomainChoice(self).name, domains)]
        return output

    def _generate(
        self,
        inputs: Tensor | None,
        generation_config: Any,
        num_segments: int | None,
        domains: list[int] | None,
        **kwargs: Any,
    ) -> Any:
        num_segments = self.config.num_segments if num_segments is None else num_segments
        check_count("num_segments", num_segments)
        if num_segments > 1:
            return generate_segments(self, inputs, generation_config, num_segments, domains, **kwargs)
        for name in ("return_segments", "first_tokens", "guard"):
            if kwargs.pop(name, None):
                raise ValueError(f"{name} needs num_segments above 1.")
        if domains is not None:  # As a tensor, so that stock `generate` repeats it for each beam.
            kwargs["in_domain"] = torch.tensor(domains)
        return super().generate(inputs, generation_config, **kwargs)

    def prepare_inputs_for_generation(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        if kwargs.get("output_hidden_states") or getattr(kwargs.get("cache"), "is_compileable", False):
            raise ValueError("abreast's models have no `output_hidden_states` and no static cache.")
        kwargs.pop("tokenizer", None)  # Stock `generate` hands it on, after using it for `stop_strings`.
        return super().prepare_inputs_for_generation(*args, **kwargs)

    def _prepare_text_encoder_decoder_kwargs_for_generation(
        self, inputs_tensor: Tensor, model_kwargs: dict[str, Any], model_input_name: str | None, generation_config: Any
    ) -> dict[str, Any]:
        inputs = {"input_ids": None, model_input_name or "input_ids": inputs_tensor}
        states = self.encode_source(attention_mask=model_kwargs.get("attention_mask"), **inputs)
        return model_kwargs | {"encoder_outputs": BaseModelOutput(last_hidden_state=states)}


def _as_mask(attention_mask: Tensor | None, states: Tensor) -> np.ndarray:
    return np.ones(states.shape[:2], bool) if attention_mask is None else attention_mask.bool().cpu().numpy()


def _read_cache(cache: EncoderDecoderCache) -> tuple[Any, Any]:
    halves = cache.cross_attention_cache, cache.self_attention_cache
    memory, past = ([(layer.keys, layer.values) for layer in half.layers] for half in halves)
    return memory, past
