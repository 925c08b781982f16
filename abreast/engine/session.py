"""One exported stage, loaded into ONNX Runtime."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from torch import nn

GRAPH_FILE = "graph.onnx"
STRUCTURE_KEY = "structure"  # How the stage nests its outputs.
BORROWED = "parameter:"  # Begins the name of an input that is one of the model's own weights.


@cache
def _share_one_arena() -> None:
    """An arena never shrinks, so one for each session would add up their peaks. Only sessions that ask get this one."""
    kind = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = onnxruntime.OrtMemoryInfo("Cpu", kind, 0, onnxruntime.OrtMemType.DEFAULT)
    # The caches grow at every step, so a block that is handed out too large is soon dirty to its end.
    onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg({"max_dead_bytes_per_chunk": 4096}))


class Session:
    def __init__(self, folder: Path, threads: int, module: nn.Module) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.enable_mem_pattern = False  # It keeps a plan for every shape seen, and shapes change each step.
        _share_one_arena()
        options.add_session_config_entry("session.use_env_allocators", "1")
        options.log_severity_level = 3
        # Long enough to bridge the gap between nodes, and short enough not to hold a core from the next session.
        options.add_session_config_entry("session.intra_op.spin_duration_us", "50")
        # Work is claimed bit by bit, so a thread that wakes late holds nobody up.
        options.add_session_config_entry("session.dynamic_block_base", "2")
        self._session = onnxruntime.InferenceSession(folder / GRAPH_FILE, options, providers=["CPUExecutionProvider"])
        names = [value.name for value in self._session.get_inputs()]
        self._inputs = [name for name in names if not name.startswith(BORROWED)]
        self._borrowed = {
            name: onnxruntime.OrtValue.from_dlpack(module.get_parameter(name[len(BORROWED) :]).detach().contiguous())
            for name in names[len(self._inputs) :]
        }
        self._outputs = [value.name for value in self._session.get_outputs()]
        self._structure = json.loads(self._session.get_modelmeta().custom_metadata_map[STRUCTURE_KEY])

    def __call__(self, arrays: list[np.ndarray]) -> Any:
        inputs = self._borrowed | dict(zip(self._inputs, arrays, strict=True))
        # The public `run` first repeats in Python what this one checks, at a fiftieth of a step's time.
        return _nest(self._structure, self._session._sess.run(self._outputs, inputs, None))


def flatten(nested: Any, arrays: list[np.ndarray]) -> list[np.ndarray]:
    """Adds the arrays in nested tuples and lists to `arrays`. Torch's pytree would take a tenth of a step."""
    for item in nested:
        if type(item) is np.ndarray:
            arrays.append(item)
        elif item is not None:
            flatten(item, arrays)
    return arrays


def _nest(structure: Any, arrays: list[np.ndarray]) -> Any:
    if type(structure) is int:
        return arrays[structure]
    return [arrays[item] if type(item) is int else _nest(item, arrays) for item in structure]
