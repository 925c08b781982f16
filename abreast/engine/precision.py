"""The forms that a graph's matrices can take."""

from enum import StrEnum

import torch


class Precision(StrEnum):
    INT8 = "int8"
    # Without VNNI, x86 adds pairs of products in 16 bits, which full-range weights overflow.
    INT8_REDUCED = "int8-reduced"
    # A scale for each run of 32 inputs confines the harm of an outlier. As fast on one sentence, slower in bulk.
    INT8_BLOCKS = "int8-blocks"
    FLOAT = "float"


def native_int8() -> Precision:
    features = torch.cpu.get_capabilities()
    is_x86 = features["architecture"] == "x86_64"
    return (
        Precision.INT8_REDUCED if is_x86 and not (features["avx512_vnni"] or features["avx_vnni"]) else Precision.INT8
    )
