"""A linear map in int8: weights scaled per output, and activations per row, so that rows never affect each other."""

import numpy as np

from .graph import CONTRIB, Value
from .precision import Precision

# Smaller matrices gain nothing, and tend to be the sensitive ones.
MIN_OUTPUTS = 16


def quantize_weight(weight: np.ndarray, precision: Precision) -> tuple[np.ndarray, np.ndarray]:
    """[outputs, inputs] as int8, and each output's scale."""
    levels = 127 if precision is Precision.INT8 else 63
    scale = np.maximum(np.maximum(weight.max(1), -weight.min(1)), 1e-20) / levels
    scaled = weight / scale[:, None]
    return np.rint(scaled, out=scaled).astype(np.int8), scale


def quantize_rows(states: Value) -> tuple[Value, Value, np.float32, np.uint8]:
    """`states` as uint8; each row's peak; and the step and zero point for a peak of 1."""
    shared = states.graph.shared
    if (quantize_rows, states) not in shared:
        # After a ReLU there is no sign to spend a bit on.
        step, zero = (np.float32(1 / 255), np.uint8(0)) if states.non_negative else (np.float32(1 / 127), np.uint8(128))
        # A row of zeros divides to NaN, which quantizes to some integer and is then scaled by its peak of zero.
        peak = (states if states.non_negative else states.then("Abs")).then("ReduceMax", [-1])
        shared[quantize_rows, states] = (states / peak).then("QuantizeLinear", step, zero), peak, step, zero
    return shared[quantize_rows, states]


def int8_product(states: Value, weight: np.ndarray | Value, scale: np.ndarray | Value) -> Value:
    """`states` times an [inputs, outputs] int8 matrix."""
    rows, peak, step, zero = quantize_rows(states)
    return rows.then("MatMulIntegerToFloat", weight, step, scale, zero, domain=CONTRIB) * peak
