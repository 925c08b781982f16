"""Tensor operations that the engine replaces with one fused node each.

They take part in torch's `__torch_function__` protocol, which is how the exporter sees them.
"""

from collections.abc import Callable, Sequence
from typing import Any, cast

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import wrap_torch_function

KeysValues = tuple[Tensor, Tensor]


def _exportable[Operation: Callable[..., Any]](operation: Operation) -> Operation:
    """Hands the call to its first argument, if that is a symbolic value."""
    first_argument: Any = lambda first, *args, **kwargs: (first,)  # noqa: E731
    return cast(Operation, wrap_torch_function(first_argument)(operation))


def cast_once(states: Tensor) -> Tensor:
    """For states that several matrices read. Autocast would convert them, and their gradient, again for each."""
    if isinstance(states, Tensor) and states.dtype == torch.float32 and torch.is_autocast_enabled(states.device.type):
        return states.to(torch.get_autocast_dtype(states.device.type))
    return states


@_exportable
def take_places(states: Tensor, places: Tensor) -> Tensor:
    """[batch, length, width] states at [..., 2] places, each a row and a column."""
    return states[places[..., 0], places[..., 1]]


@_exportable
def apply_linears(states: Tensor, linears: Sequence[Any], segmented: bool, places: Tensor | None) -> list[Tensor]:
    """The results of several equally large `Linear`s, taken at `places` if there are any."""
    results = [linear(states, segmented) for linear in linears]
    return results if places is None else [take_places(result, places) for result in results]


@_exportable
def split_heads(states: Tensor, heads: int) -> Tensor:
    """[batch, length, heads * size] to [batch, heads, length, size]."""
    return states.unflatten(-1, (heads, -1)).transpose(1, 2)


@_exportable
def attend(query: Tensor, memory: KeysValues, bias: Tensor, heads: int, scale: float, dropout: float) -> Tensor:
    """Attention of [batch, queries, width] over keys and values that are already split into heads."""
    if bias.requires_grad and bias.is_cpu:  # No fused kernel does this, and torch's stand-in takes twice as long.
        mixed = functional.dropout(attention_weights(query, memory[0], bias, heads, scale), dropout) @ memory[1]
    else:
        query = split_heads(query, heads)
        mixed = functional.scaled_dot_product_attention(query, *memory, bias.to(query.dtype), dropout, scale=scale)
    return mixed.transpose(1, 2).flatten(2)


@_exportable
def attend_to_self(
    query: Tensor, new: KeysValues, past: KeysValues | None, bias: Tensor, heads: int, scale: float, dropout: float
) -> tuple[Tensor, KeysValues]:
    """Attention over `past` followed by `new`, which is not yet split into heads. Also returns the two joined."""
    keys, values = split_heads(new[0], heads), split_heads(new[1], heads)
    if past is not None:
        keys, values = torch.cat([past[0], keys], 2), torch.cat([past[1], values], 2)
    return attend(query, (keys, values), bias, heads, scale, dropout), (keys, values)


def attention_weights(query: Tensor, keys: Tensor, bias: Tensor, heads: int, scale: float) -> Tensor:
    """The weights that `attend` uses: [batch, heads, queries, keys]."""
    scores = torch.matmul(split_heads(query, heads), torch.permute(keys, (0, 1, 3, 2)))
    return torch.softmax((scores if scale == 1 else scores * scale) + bias, -1)


def merge_update(weight: Tensor, down: Tensor, up: Tensor) -> Tensor:
    return weight.float() + up.float() @ down.float()


@_exportable
def updated_linear(states: Tensor, weight: Tensor, bias: Tensor | None, down: Tensor, up: Tensor) -> Tensor:
    """A linear map whose matrix is `weight + up @ down`."""
    base, narrow = (
        functional.linear(states.flatten(0, -2), weight, bias),
        functional.linear(states.flatten(0, -2), down),
    )
    return base.addmm_(narrow, up.T.to(base.dtype)).unflatten(0, states.shape[:-1])


@_exportable
def output_linear(states: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """The map to the vocabulary, which needs more care in int8 than the others."""
    return functional.linear(states, weight, bias)


@_exportable
def select_outputs(outputs: Tensor, weight: Tensor, bias: Tensor | None) -> list[Tensor]:
    """Some outputs of the map to the vocabulary, in whatever form the same back end's `selected_linear` takes."""
    return [weight[outputs]] if bias is None else [weight[outputs], bias[outputs]]


@_exportable
def selected_linear(states: Tensor, selected: list[Tensor]) -> Tensor:
    return functional.linear(states, *selected)


@_exportable
def look_up_bias(relations: Tensor, table: Tensor, parts: int) -> list[Tensor]:
    """For [batch, queries, keys] rows of a [relations, parts * heads] table, `parts` attention biases."""
    return list(functional.embedding(relations, table).permute(0, 3, 1, 2).contiguous().chunk(parts, 1))
