"""A stage as ONNX files: the stage itself runs, on symbolic values, through the model's own modules."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils._pytree import tree_map_only

from ..modeling.backend import Stage
from . import grid_lowerings, lowerings  # noqa: F401 (fills the table of lowerings)
from .graph import WEIGHTS_FILE, Graph, Value
from .precision import Precision
from .session import GRAPH_FILE, STRUCTURE_KEY


@torch.no_grad()
def export(
    module: nn.Module,
    stage: Stage,
    inputs: Any,
    options: dict[str, Any],
    precision: Precision,
    output_balance: Callable[[], np.ndarray],
    folder: Path,
) -> None:
    """`inputs` are examples, of which only the nesting, types and ranks matter."""
    outputs: list[Value] = []

    def number(value: Value) -> int:
        outputs.append(value)
        return len(outputs) - 1

    with open(folder / WEIGHTS_FILE, "wb") as weights:
        graph = Graph(precision, weights, module, output_balance)
        result = stage(module, *tree_map_only(np.ndarray, graph.input, inputs), **options)
    structure = tree_map_only(Value, number, result)
    model = graph.finish(outputs)
    model.metadata_props.add(key=STRUCTURE_KEY, value=json.dumps(structure))
    (folder / GRAPH_FILE).write_bytes(model.SerializeToString())
