"""What a built graph depends on: the weights, the config, and the code that exported it."""

import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from weakref import WeakKeyDictionary

import onnxruntime
import torch
import xxhash
from torch import Tensor, nn

# Config entries that say where a model came from, and have no effect on what it computes.
_PROVENANCE = ("_name_or_path", "base_model", "architectures", "auto_map", "transformers_version", "num_segments")

_ORIGINS: WeakKeyDictionary[nn.Module, tuple[str, dict[str, tuple[int, int]]]] = WeakKeyDictionary()


def digest_files(files: Iterable[Path]) -> str:
    digest = xxhash.xxh3_128()
    for file in files:
        with open(file, "rb") as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


@cache
def _code_digest() -> str:
    package = Path(__file__).parent.parent
    return digest_files(
        sorted(file for part in ("modeling", "engine", "alignment") for file in (package / part).glob("*.py"))
    )


def note_origin(model: nn.Module, files: Iterable[Path]) -> None:
    """Records that the model's weights are, as of now, those of these files.

    A checkpoint is mapped, not read, and the engine needs none of it in memory. Hashing the tensors would pull it all
    in, so `identify` lets the files' digest stand for each weight that has not been written to since.
    """
    _ORIGINS[model] = digest_files(sorted(files)), {name: stamp(weight) for name, weight in model.state_dict().items()}


def stamp(weight: Tensor) -> tuple[int, int]:
    """Changes when the weight is replaced or written to."""
    return weight.data_ptr(), 0 if weight.is_inference() else weight._version


def identify(module: nn.Module, leave_out: str | None = None) -> str:
    """A name that changes with anything that could change the module's graphs.

    Weights and settings with `leave_out` in their names belong to a part that these graphs do not use.
    """

    def counts(name: str) -> bool:
        return name not in _PROVENANCE and not (leave_out and leave_out in name)

    config = module.config.to_dict() if hasattr(module, "config") else {}  # type: ignore[operator, union-attr]
    origin, stamps = _ORIGINS.get(module, (None, {}))
    facts = [{name: config[name] for name in filter(counts, config)}, origin, _code_digest(), onnxruntime.__version__]
    digest = xxhash.xxh3_128(json.dumps(facts, sort_keys=True, default=str).encode())
    for name, weight in module.state_dict().items():
        if counts(name):
            digest.update(f"{name} {weight.dtype} {tuple(weight.shape)}".encode())
            if stamps.get(name) != stamp(weight):
                digest.update(weight.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return f"engine-{digest.hexdigest()}"
