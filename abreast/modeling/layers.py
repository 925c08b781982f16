"""The Transformer's layers, with the options by which the supported families differ."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import initialization

from .config import AbreastConfig
from .operations import (
    KeysValues,
    apply_linears,
    attend,
    attend_to_self,
    attention_weights,
    cast_once,
    look_up_bias,
    merge_update,
    updated_linear,
)
from .packing import Packing, pack, spread
from .relations import HIDDEN_BIAS

_TANH_GELU = partial(functional.gelu, approximate="tanh")
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_new": _TANH_GELU,
    "gelu_fast": _TANH_GELU,
    "gelu_pytorch_tanh": _TANH_GELU,
    "silu": functional.silu,
    "swish": functional.silu,
}


def make_norm(config: AbreastConfig) -> nn.Module:
    return (nn.RMSNorm if config.rms_norm else nn.LayerNorm)(config.hidden_size, eps=config.norm_epsilon)


def with_hidden_row(table: Tensor) -> Tensor:
    """A table of attention biases, from the rows of the relations that are not HIDDEN."""
    return functional.pad(table, (0, 0, 1, 0), value=HIDDEN_BIAS)


class LowRankUpdate(nn.Module):
    """A change to a matrix that starts at zero."""

    def __init__(self, inputs: int, outputs: int, rank: int) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.empty(rank, inputs))
        self.up = nn.Parameter(torch.empty(outputs, rank))

    def initialize(self) -> None:
        initialization.normal_(self.down, std=self.down.shape[1] ** -0.5)
        initialization.zeros_(self.up)


class Linear(nn.Linear):
    """A linear map with an optional update that acts only on segments, so that K=1 stays the base model."""

    segment_update: LowRankUpdate | None

    def __init__(self, inputs: int, outputs: int, bias: bool) -> None:
        super().__init__(inputs, outputs, bias)
        self.segment_update = None

    def matrix(self, segmented: bool) -> Tensor:
        update = self.segment_update
        return merge_update(self.weight, update.down, update.up) if segmented and update else self.weight

    def forward(self, states: Tensor, segmented: bool = False) -> Tensor:
        if segmented and self.segment_update is not None:
            return updated_linear(states, self.weight, self.bias, self.segment_update.down, self.segment_update.up)
        return functional.linear(states, self.weight, self.bias)


class Block(nn.Module):
    """A residual block, with its norm before or after."""

    def __init__(self, config: AbreastConfig) -> None:
        super().__init__()
        self.norm = make_norm(config)
        self.pre_norm = config.pre_norm
        self.dropout = nn.Dropout(config.dropout)

    def enter(self, states: Tensor) -> Tensor:
        return cast_once(self.norm(states) if self.pre_norm else states)

    def leave(self, states: Tensor, change: Tensor) -> Tensor:
        states = states + self.dropout(change)
        return states if self.pre_norm else self.norm(states)


class Attention(Block):
    def __init__(self, config: AbreastConfig, heads: int) -> None:
        super().__init__(config)
        size = config.size_of_heads(heads)
        self.heads = heads
        self.scale = size**-0.5 if config.scale_attention else 1.0
        self.weight_dropout = config.attention_dropout
        self.query = Linear(config.hidden_size, heads * size, config.linear_bias)
        self.key = Linear(config.hidden_size, heads * size, config.linear_bias)
        self.value = Linear(config.hidden_size, heads * size, config.linear_bias)
        self.output = Linear(heads * size, config.hidden_size, config.linear_bias)

    def settings(self) -> tuple[int, float, float]:
        return self.heads, self.scale, self.weight_dropout if self.training else 0.0


class SelfAttention(Attention):
    def forward(
        self,
        states: Tensor,
        bias: Tensor,
        packing: Packing | None,
        past: KeysValues | None = None,
        segmented: bool = False,
    ) -> tuple[Tensor, KeysValues]:
        linears, places = (self.query, self.key, self.value), None if packing is None else packing.packed_places
        query, keys, values = apply_linears(self.enter(states), linears, segmented, places)
        mixed, present = attend_to_self(query, (keys, values), past, bias, *self.settings())
        return self.leave(states, self.output(pack(mixed, packing), segmented)), present


class CrossAttention(Attention):
    def keys_and_values(self, states: Tensor, segmented: bool) -> KeysValues:
        return self.key(states, segmented), self.value(states, segmented)

    def forward(
        self,
        states: Tensor,
        bias: Tensor,
        packing: Packing | None,
        memory: KeysValues,
        segmented: bool,
        maps: list[Tensor] | None,
    ) -> Tensor:
        query = spread(self.query(self.enter(states), segmented), packing)
        if maps is not None:
            maps.append(attention_weights(query, memory[0], bias, self.heads, self.scale))
        mixed = attend(query, memory, bias, *self.settings())
        return self.leave(states, self.output(pack(mixed, packing), segmented))


class FeedForward(Block):
    def __init__(self, config: AbreastConfig, size: int) -> None:
        super().__init__(config)
        if config.activation not in ACTIVATIONS:
            raise ValueError(f"Unknown activation {config.activation!r}. Known: {', '.join(ACTIVATIONS)}.")
        self.activation = ACTIVATIONS[config.activation]
        self.expand = Linear(config.hidden_size, size, config.linear_bias)
        self.gated = Linear(config.hidden_size, size, config.linear_bias) if config.gated_ffn else None
        self.inner_dropout = nn.Dropout(config.activation_dropout)
        self.output = Linear(size, config.hidden_size, config.linear_bias)

    def forward(self, states: Tensor, segmented: bool = False) -> Tensor:
        inner = self.enter(states)
        expanded = self.activation(self.expand(inner, segmented))
        if self.gated is not None:
            expanded = expanded * self.gated(inner, segmented)
        return self.leave(states, self.output(self.inner_dropout(expanded), segmented))


class EncoderLayer(nn.Module):
    def __init__(self, config: AbreastConfig) -> None:
        super().__init__()
        self.self_attention = SelfAttention(config, config.encoder_heads)
        self.feed_forward = FeedForward(config, config.encoder_ffn_size)

    def forward(self, states: Tensor, bias: Tensor, packing: Packing | None = None) -> Tensor:
        return self.feed_forward(self.self_attention(states, bias, packing)[0])


class DecoderLayer(nn.Module):
    def __init__(self, config: AbreastConfig) -> None:
        super().__init__()
        self.self_attention = SelfAttention(config, config.decoder_heads)
        self.cross_attention = CrossAttention(config, config.decoder_heads)
        self.feed_forward = FeedForward(config, config.decoder_ffn_size)

    def forward(
        self,
        states: Tensor,
        self_bias: Tensor,
        cross_bias: Tensor,
        packing: Packing | None,
        memory: KeysValues,
        past: KeysValues | None,
        segmented: bool,
        maps: list[Tensor] | None,
    ) -> tuple[Tensor, KeysValues]:
        states, present = self.self_attention(states, self_bias, packing, past, segmented)
        states = self.cross_attention(states, cross_bias, packing, memory, segmented, maps)
        return self.feed_forward(states, segmented), present


class Stack(nn.Module):
    """The encoder's or the decoder's layers, with what comes before and after them."""

    main_input_name = "input_ids"  # Stock `generate` asks the encoder for it.

    def __init__(self, config: AbreastConfig, layers: Sequence[nn.Module], heads: int) -> None:
        super().__init__()
        relative = config.relative_buckets > 0
        self.heads = heads
        self.embedding_scale = config.hidden_size**0.5 if config.scale_embedding else None
        self.positions = None if relative else nn.Embedding(config.max_positions, config.hidden_size)
        self.position_bias = nn.Embedding(config.relative_buckets, heads) if relative else None
        self.embedding_norm = make_norm(config) if config.embedding_norm else nn.Identity()
        self.layers = nn.ModuleList(layers)
        self.final_norm = make_norm(config) if config.pre_norm else nn.Identity()
        self.dropout = nn.Dropout(config.dropout)

    def enter(self, embeddings: Tensor, positions: Tensor) -> Tensor:
        if self.embedding_scale is not None:
            embeddings = embeddings * self.embedding_scale
        if self.positions is not None:
            embeddings = embeddings + self.positions(positions)
        return self.dropout(self.embedding_norm(embeddings))

    def mask_table(self) -> Tensor:
        """The biases of HIDDEN and VISIBLE, for all heads alike."""
        return next(self.parameters()).new_tensor([[HIDDEN_BIAS], [0.0]])

    def self_table(self) -> Tensor:
        """The bias of each self-attention relation: [relations, heads], or one column for all heads."""
        if self.position_bias is None:
            return self.mask_table()
        return with_hidden_row(self.position_bias.weight)

    def biases(self, relations: Tensor, table: Tensor) -> list[Tensor]:
        """One bias for each layer. A table with `heads` columns or fewer serves all the layers."""
        if table.shape[1] > self.heads:
            return look_up_bias(relations, table, len(self.layers))
        return look_up_bias(relations, table, 1) * len(self.layers)
