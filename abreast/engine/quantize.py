"""A linear map in int8: weights scaled per output, and activations per row, so that rows never affect each other."""

from dataclasses import replace

import numpy as np

from .graph import CONTRIB, Value
from .precision import Precision

# Smaller matrices gain nothing, and tend to be the sensitive ones.
MIN_OUTPUTS = 16

_BLOCK = 32
_ROWS_AT_ONCE = 4096  # A float copy of NLLB's whole output layer would take a gigabyte.


def quantize_weight(weight: np.ndarray, precision: Precision) -> tuple[np.ndarray, np.ndarray]:
    """[outputs, inputs] as int8, and each output's scale."""
    levels = 127 if precision is Precision.INT8 else 63
    scale = np.maximum(np.maximum(weight.max(1), -weight.min(1)), 1e-20) / levels
    matrix = np.empty(weight.shape, np.int8)
    for at in range(0, len(weight), _ROWS_AT_ONCE):
        rows = slice(at, at + _ROWS_AT_ONCE)
        matrix[rows] = np.rint(weight[rows] / scale[rows, None])
    return matrix, scale


def block_product(states: Value, weight: np.ndarray) -> Value:
    """`states` times the transpose of a float [outputs, inputs] matrix, with both quantized in blocks."""
    outputs, inputs = weight.shape
    blocks, scale = quantize_weight(np.pad(weight, ((0, 0), (0, -inputs % _BLOCK))).reshape(-1, _BLOCK), Precision.INT8)
    unsigned = (blocks.view(np.uint8) ^ 128).reshape(outputs, -1, _BLOCK)
    sizes = {"K": inputs, "N": outputs, "bits": 8, "block_size": _BLOCK}
    return states.then("MatMulNBits", unsigned, scale.reshape(outputs, -1), **sizes, accuracy_level=4, domain=CONTRIB)


def _quantize_rows(states: Value, width: int | None) -> tuple[Value, Value, np.float32, np.uint8]:
    """`states` as uint8; each row's scale; and the step and zero point for a scale of 1.

    A row of zeros divides to NaN, which quantizes to some integer and is then scaled by its peak of zero.
    """
    if states.rectifies is None or width is None:
        step, zero = np.float32(1 / 127), np.uint8(128)
        peak = states.then("Abs").then("ReduceMax", [-1])
        return (states / peak).then("QuantizeLinear", step, zero), peak, step, zero
    # After a ReLU no bit is spent on a sign. Quantizing clips at zero by itself, and ignores a row's scale.
    unscaled, scale = states.rectifies.factors or (states.rectifies, 1.0)
    steps = unscaled.then("ReduceMax", [-1]).then("Relu") / 255.0
    return unscaled.then("QuantizeLinear", steps, axis=-1, block_size=width), steps * scale, np.float32(1), np.uint8(0)


def int8_product(states: Value, weight: np.ndarray | Value, scale: np.ndarray | Value) -> Value:
    """`states` times an [inputs, outputs] int8 matrix."""
    rows, row_scale, step, zero = states.once(_quantize_rows, None if isinstance(weight, Value) else len(weight))
    product = rows.then("MatMulIntegerToFloat", weight, step, scale, zero, domain=CONTRIB)
    return replace(product * row_scale, factors=(product, row_scale))
