"""The ONNX nodes for the torch functions that only the alignment heads call."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .graph import Value
from .lowerings import lowers


@lowers(functional.conv2d)
def conv2d(
    grid: Value, weight: Tensor, bias: Tensor | None, stride: Any, padding: Sequence[int], *unused: Any
) -> Value:
    return grid.then("Conv", weight, *([] if bias is None else [bias]), pads=[*padding, *padding])


@lowers(functional.normalize)
def normalize(vectors: Value, dim: int, eps: float, **unused: Any) -> Value:
    return vectors / vectors.then("ReduceL2", [dim]).then("Max", eps)


@lowers(torch.unsqueeze)
def unsqueeze(values: Value, dim: int) -> Value:
    return values.then("Unsqueeze", [dim])


@lowers(torch.amax)
def amax(values: Value, dim: int, keepdim: bool) -> Value:
    return values.then("ReduceMax", [dim], keepdims=int(keepdim))


@lowers(torch.sum)
def total(values: Value, dim: int, keepdim: bool) -> Value:
    return values.then("ReduceSum", [dim], keepdims=int(keepdim))


@lowers(torch.sqrt)
def sqrt(values: Value) -> Value:
    return values.then("Sqrt")


@lowers(torch.tanh)
def tanh(values: Value) -> Value:
    return values.then("Tanh")


@lowers(torch.sigmoid)
def sigmoid(values: Value) -> Value:
    return values.then("Sigmoid")
