"""Add-ons: what training adds to a frozen base, saved alone in one safetensors file.

An add-on belongs to the base's weights, whatever the base is called. It holds a few numbers from each of them.
"""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from .config import check_format
from .network import Network

ADDON_FORMAT = 2
BUNDLED = Path(__file__).parent.parent / "checkpoints"

_SAMPLE = "base_sample"
_SAMPLE_SIZE = 8
_BASE_WEIGHT = re.compile(r"((target_)?embedding|output|encoder|decoder)\.(?!.*_update\.).*")


@dataclass(frozen=True)
class Addon:
    settings: dict[str, Any]
    tensors: dict[str, Tensor]
    path: str | Path

    def require(self, names: Iterable[str]) -> None:
        if missing := sorted(set(names) - self.tensors.keys()):
            raise OSError(f"The add-on {self.path} lacks {len(missing)} of its weights, such as {missing[0]}.")


def is_base_weight(name: str) -> bool:
    """Whether a parameter of the network comes from the stock checkpoint, and not from one of our parts."""
    return name == "output_bias" or bool(_BASE_WEIGHT.fullmatch(name))


def base_sample(base: Network) -> Tensor:
    """A few numbers from each of the base's weights: enough to tell it from any other."""
    weights = sorted(pair for pair in base.named_parameters() if is_base_weight(pair[0]))
    return torch.cat([weight.detach().flatten()[weight.numel() // 2 :][:_SAMPLE_SIZE].cpu() for _, weight in weights])


def save_addon(
    path: str | Path, base: Network, kind: str, tensors: Mapping[str, Tensor], settings: Mapping[str, Any]
) -> None:
    """`settings` must be JSON. The tensors keep their types."""
    header = {"format": ADDON_FORMAT, "kind": kind, "base_model": base.config.base_model, "settings": dict(settings)}
    stored = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    save_file(stored | {_SAMPLE: base_sample(base)}, path, {"abreast": json.dumps(header)})


def _read(path: str | Path, base: Network, kind: str) -> tuple[Addon | None, str | None]:
    """The add-on, if it fits `base`, and the name of the base that it was trained on."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get("abreast", "{}"))
            check_format(str(path), header.get("format", 0), ADDON_FORMAT)
            if header.get("kind") != kind:
                raise ValueError(f"{path} is not an abreast add-on of the kind {kind!r}.")
            saved, own = file.get_tensor(_SAMPLE), base_sample(base)
            coarser = min(saved.dtype, own.dtype, key=lambda dtype: dtype.itemsize)
            if not torch.equal(saved.to(coarser), own.to(coarser)):
                return None, header["base_model"]
            tensors = {name: file.get_tensor(name) for name in set(file.keys()) - {_SAMPLE}}
    except SafetensorError as error:
        raise OSError(f"The add-on {path} is damaged or cut short: {error}") from error
    return Addon(header["settings"], tensors, path), header["base_model"]


def load_addon(path: str | Path, base: Network, kind: str) -> Addon:
    addon, trained_on = _read(path, base, kind)
    if addon is None:
        raise ValueError(
            f"The add-on {path} was trained on other weights than this model's ({trained_on or 'unnamed'})."
        )
    return addon


def find_bundled(base: Network, kind: str) -> list[Addon]:
    """The add-ons of this kind that ship with abreast and fit `base`."""
    found = (_read(path, base, kind)[0] for path in sorted(BUNDLED.glob(f"*/{kind}*.safetensors")))
    return [addon for addon in found if addon is not None]
