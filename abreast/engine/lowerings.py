"""The ONNX nodes for each torch function that the stages call. Arguments are named as torch names them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from onnx import TensorProto
from torch import Tensor
from torch.nn import functional

from ..modeling import operations
from ..modeling.layers import Linear
from .graph import CONTRIB, LOWERINGS, Graph, Value, as_array
from .precision import Precision
from .quantize import MIN_OUTPUTS, block_product, int8_product, quantize_weight


def lowers[Lowering: Callable[..., Any]](*functions: Callable[..., Any]) -> Callable[[Lowering], Lowering]:
    def register(lowering: Lowering) -> Lowering:
        LOWERINGS.update(dict.fromkeys(functions, lowering))
        return lowering

    return register


@lowers(functional.linear)
def linear(states: Value, weight: Tensor, bias: Tensor | None = None) -> Value:
    precision = states.graph.precision
    if precision is Precision.FLOAT or len(weight) < MIN_OUTPUTS:
        product = states.then("MatMul", weight.T)
    elif precision is Precision.INT8_BLOCKS:
        product = block_product(states, as_array(weight))
    else:
        matrix, scale = quantize_weight(as_array(weight), precision)
        product = int8_product(states, matrix.T, scale)
    return product if bias is None else product + bias


@lowers(operations.updated_linear)
def updated_linear(states: Value, weight: Tensor, bias: Tensor | None, down: Tensor, up: Tensor) -> Value:
    return linear(states, operations.merge_update(weight, down, up), bias)


@lowers(operations.apply_linears)
def apply_linears(states: Value, linears: Sequence[Linear], segmented: bool, places: Value | None) -> list[Value]:
    """As one product: waking the other threads takes half as long as a small one."""
    bias = None if linears[0].bias is None else torch.cat([one.bias for one in linears])
    joined = linear(states, torch.cat([one.matrix(segmented) for one in linears]), bias)
    joined = joined if places is None else take_places(joined, places)
    return states.graph.nodes("Split", len(linears), joined, axis=-1, num_outputs=len(linears))


def _balanced_states(states: Value) -> Value:
    return states * (1 / states.graph.output_balance())


def _balanced_weight(graph: Graph, weight: Tensor) -> Tensor:
    return weight * torch.from_numpy(graph.output_balance())


@lowers(operations.output_linear)
def output_linear(states: Value, weight: Tensor, bias: Tensor | None = None) -> Value:
    return linear(states.once(_balanced_states), _balanced_weight(states.graph, weight), bias)


@lowers(operations.select_outputs)
def select_outputs(outputs: Value, weight: Tensor, bias: Tensor | None) -> list[Value]:
    """The matrix, its scales if it is int8, and the bias if there is one."""
    graph = outputs.graph
    weight = _balanced_weight(graph, weight)
    parts = [weight] if graph.precision is Precision.FLOAT else quantize_weight(as_array(weight), graph.precision)
    matrix, *rest = (graph.node("Gather", part, outputs) for part in (*parts, bias) if part is not None)
    return [matrix.then("Transpose"), *rest]


@lowers(operations.selected_linear)
def selected_linear(states: Value, selected: Sequence[Value]) -> Value:
    matrix, *rest = selected
    states = states.once(_balanced_states)
    is_float = states.graph.precision is Precision.FLOAT
    product = states.then("MatMul", matrix) if is_float else int8_product(states, matrix, rest.pop(0))
    return product + rest[0] if rest else product


@lowers(torch.gather)
def gather(states: Value, dim: int, index: Value) -> Value:
    return states.then("GatherElements", index, axis=dim)


@lowers(functional.embedding)
def embedding(ids: Value, weight: Tensor, *unused: Any, **also_unused: Any) -> Value:
    return ids.graph.borrow(weight).then("Gather", ids).then("Cast", to=TensorProto.FLOAT)


@lowers(functional.dropout)
def dropout(states: Value, *unused: Any, **also_unused: Any) -> Value:
    return states


@lowers(functional.rms_norm)
def rms_norm(states: Value, normalized_shape: Any, weight: Tensor, eps: float) -> Value:
    return states.then("SimplifiedLayerNormalization", weight, epsilon=eps)


@lowers(functional.layer_norm)
def layer_norm(states: Value, normalized_shape: Any, weight: Tensor, bias: Tensor, eps: float) -> Value:
    return states.then("LayerNormalization", weight, bias, epsilon=eps)


@lowers(functional.relu, torch.relu)
def relu(states: Value, inplace: bool = False) -> Value:
    return replace(states.then("Relu"), rectifies=states)


@lowers(functional.gelu)
def gelu(states: Value, approximate: str = "none") -> Value:
    return states.then("Gelu", approximate=approximate)


@lowers(functional.silu)
def silu(states: Value, inplace: bool = False) -> Value:
    return states.then("QuickGelu", alpha=1.0, domain=CONTRIB)


@lowers(torch.softmax)
def softmax(scores: Value, dim: int) -> Value:
    return scores.then("Softmax", axis=dim)


@lowers(torch.log_softmax)
def log_softmax(scores: Value, dim: int, dtype: torch.dtype | None = None) -> Value:
    return scores.then("LogSoftmax", axis=dim)


@lowers(torch.matmul)
def matmul(left: Value, right: Value) -> Value:
    return left.then("MatMul", right)


@lowers(torch.permute)
def permute(states: Value, dims: Sequence[int]) -> Value:
    return states.then("Transpose", perm=list(dims))


@lowers(torch.cat)
def cat(parts: Sequence[Value], dim: int = 0) -> Value:
    return parts[0].then("Concat", *parts[1:], axis=dim)


@lowers(operations.take_places)
def take_places(states: Value, places: Value) -> Value:
    return states.then("GatherND", places)


@lowers(operations.split_heads)
def split_heads(states: Value, heads: int) -> Value:
    return permute(states.then("Reshape", [0, 0, heads, -1]), (0, 2, 1, 3))


@lowers(operations.look_up_bias)
def look_up_bias(relations: Value, table: Tensor, parts: int) -> list[Value]:
    biases = permute(relations.graph.node("Gather", table, relations), (0, 3, 1, 2))
    return [biases] if parts == 1 else relations.graph.nodes("Split", parts, biases, axis=1, num_outputs=parts)


@lowers(operations.attend)
def attend(query: Value, memory: Sequence[Value], bias: Value, heads: int, scale: float, dropout: float) -> Value:
    return query.then("MultiHeadAttention", *memory, None, None, bias, num_heads=heads, scale=scale, domain=CONTRIB)


@lowers(operations.attend_to_self)
def attend_to_self(
    query: Value,
    new: Sequence[Value],
    past: Sequence[Value] | None,
    bias: Value,
    heads: int,
    scale: float,
    dropout: float,
) -> tuple[Value, tuple[Value, Value]]:
    if past is None:
        return attend(query, new, bias, heads, scale, dropout), (split_heads(new[0], heads), split_heads(new[1], heads))
    inputs = query, *new, None, None, bias, *past
    mixed, keys, values = query.graph.nodes(
        "MultiHeadAttention", 3, *inputs, num_heads=heads, scale=scale, domain=CONTRIB
    )
    return mixed, (keys, values)
