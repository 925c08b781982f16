"""The encoder-decoder as plain tensor functions with an explicit cache. The engine is exported from these."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel, initialization

from .alignment_head import AlignmentHead, AlignmentHeadConfig
from .config import AbreastConfig
from .domain_choice import check_names
from .domains import Domain, make_classifiers
from .layers import DecoderLayer, EncoderLayer, Stack
from .operations import KeysValues, cast_once, output_linear, select_outputs, split_heads
from .packing import Packing, spread
from .segments import Segments


class Queries(NamedTuple):
    """The decoder's input: one step of several lanes (beams or segments), or whole targets at once."""

    tokens: Any  # [batch, queries]
    positions: Any  # [batch or 1, queries]
    self_relations: Any  # [batch or 1, queries, past + queries]
    cross_relations: Any  # [batch, queries, source]
    offsets: Any = None  # [batch, queries, width], added to the input. Given exactly when decoding segments.
    packing: Any = None  # With a `Packing`, `tokens`, `offsets` and the result have only the real queries.


class Network(PreTrainedModel):
    config_class = AbreastConfig
    base_model_prefix = ""
    supports_gradient_checkpointing = True
    _no_split_modules = ["EncoderLayer", "DecoderLayer"]

    def __init__(self, config: AbreastConfig) -> None:
        super().__init__(config)
        width = config.hidden_size
        self.embedding = nn.Embedding(config.vocab_size, width)
        self.target_embedding = nn.Embedding(config.target_vocab_size, width) if config.target_vocab_size else None
        self.encoder = Stack(config, [EncoderLayer(config) for _ in range(config.encoder_layers)], config.encoder_heads)
        self.decoder = Stack(config, [DecoderLayer(config) for _ in range(config.decoder_layers)], config.decoder_heads)
        self.output = nn.Embedding(config.output_size, width) if config.separate_output else None
        self.output_bias = nn.Parameter(torch.empty(config.output_size)) if config.output_bias else None
        self.segments = None if config.segments is None else Segments(config, self.decoder)
        check_names(config.domains or ())
        self.domains = nn.ModuleList(Domain(config) for _ in config.domains or ())
        self.domain_classifiers = make_classifiers(config)
        head = config.alignment_head
        self.alignment_head = None if head is None else AlignmentHead(AlignmentHeadConfig(**head))
        self.gradient_checkpointing = False
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        if module is self:
            if self.output_bias is not None:
                initialization.zeros_(self.output_bias)
        elif hasattr(module, "initialize"):
            module.initialize()  # type: ignore[operator]
        else:
            super()._init_weights(module)

    def set_alignment_head(self, head: AlignmentHead) -> None:
        """Makes `head` a part of this model, which is saved with it and gives its word links."""
        head.check_fits(self)
        self.alignment_head = head.to(self.device, self.dtype).train(self.training)
        self.config.alignment_head = head.config.to_diff_dict()

    def get_input_embeddings(self) -> nn.Embedding:
        return self.embedding

    def _resize_token_embeddings(
        self, new_num_tokens: int | None, pad_to_multiple_of: int | None = None, mean_resizing: bool = True
    ) -> nn.Embedding:
        if self.segments is not None or self.domains:
            raise ValueError("Resize the embeddings before adding segments or domains, which depend on the vocabulary.")
        self.embedding = self._get_resized_embeddings(self.embedding, new_num_tokens, pad_to_multiple_of, mean_resizing)
        size = self.embedding.num_embeddings
        if self.target_embedding is None and self.output is not None:
            self.output = self._get_resized_embeddings(self.output, size, None, mean_resizing)
        if self.target_embedding is None and self.output_bias is not None:
            self.output_bias = nn.Parameter(
                functional.pad(self.output_bias.detach(), (0, size - len(self.output_bias)))
            )
        return self.embedding

    def get_target_embeddings(self) -> nn.Embedding:
        return self.target_embedding or self.embedding

    def output_weight(self) -> Tensor:
        return (self.output or self.get_target_embeddings()).weight

    def check_length(self, length: int, side: str) -> None:
        if not self.config.relative_buckets and length > self.config.max_positions:
            raise ValueError(f"The {side} has {length} tokens, and this model's limit is {self.config.max_positions}.")

    def _run_layer(self, layer: nn.Module, *inputs: Any) -> Any:
        if self.gradient_checkpointing and self.training:
            return self._gradient_checkpointing_func(layer, *inputs)
        return layer(*inputs)

    def encode(
        self, embeddings: Tensor, positions: Tensor, relations: Tensor, packing: Packing | None = None
    ) -> Tensor:
        """The encoder's states, [batch, source, width], for embedded source tokens, which may be packed."""
        encoder = self.encoder
        states = encoder.enter(embeddings, positions)
        for layer, bias in zip(encoder.layers, encoder.biases(relations, encoder.self_table()), strict=True):
            states = self._run_layer(layer, states, bias, packing)
        return spread(encoder.final_norm(states), packing)

    def _pick_decoder(self, narrow: bool) -> Stack:
        if not narrow:
            return self.decoder
        assert self.segments is not None and self.segments.narrow is not None
        return self.segments.narrow

    def remember(self, states: Tensor, segmented: bool = False, narrow: bool = False) -> list[KeysValues]:
        """Each decoder layer's cross-attention keys and values, which stay the same for a whole sentence."""
        decoder, states = self._pick_decoder(narrow), cast_once(states)
        pairs = [layer.cross_attention.keys_and_values(states, segmented) for layer in decoder.layers]  # type: ignore[operator, union-attr]
        return [(split_heads(keys, decoder.heads), split_heads(values, decoder.heads)) for keys, values in pairs]

    def decode(
        self,
        queries: Queries,
        memory: Sequence[KeysValues],
        past: Sequence[KeysValues] | None = None,
        maps: list[Tensor] | None = None,
        narrow: bool = False,
    ) -> tuple[Tensor, list[KeysValues]]:
        """The decoder's states, and `past` grown by these queries. Cross-attention weights are added to `maps`."""
        decoder = self._pick_decoder(narrow)
        states = decoder.enter(self.get_target_embeddings()(queries.tokens), queries.positions)
        tables = decoder.self_table(), decoder.mask_table()
        segmented = queries.offsets is not None
        if segmented:
            assert self.segments is not None
            states = states + queries.offsets
            tables = tables if narrow else self.segments.extend_tables(*tables)
        self_biases = decoder.biases(queries.self_relations, tables[0])
        cross_biases = decoder.biases(queries.cross_relations, tables[1])
        present = []
        for i, layer in enumerate(decoder.layers[: len(memory)]):  # A forced pass may stop early.
            inputs = self_biases[i], cross_biases[i], queries.packing, memory[i], past[i] if past else None
            states, grown = self._run_layer(layer, states, *inputs, segmented, maps)
            present.append(grown)
        states = decoder.final_norm(states)
        return states * self.config.hidden_size**-0.5 if self.config.scale_output else states, present

    def project(self, states: Tensor, segmented: bool = False, vocabulary: Tensor | None = None) -> Tensor:
        """Logits over the token ids in `vocabulary`, or over all. Segments add their end markers as last columns."""
        weight, bias = self.output_weight(), self.output_bias
        selected = [weight, bias] if vocabulary is None else select_outputs(vocabulary, weight, bias)
        logits = output_linear(states, *selected)
        if not segmented:
            return logits
        assert self.segments is not None
        return torch.cat([logits, self.segments.end_logits(states)], -1)
