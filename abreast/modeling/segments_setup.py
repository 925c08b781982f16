"""Giving a model its segments, new or from an add-on, and refusing segments that it was not trained for."""

import threading
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch
from torch import Tensor

from .addons import Addon, find_bundled, load_addon, save_addon
from .config import AbreastConfig
from .layers import LowRankUpdate
from .network import Network
from .search_settings import check_count
from .segments import DELETE, Segments, SegmentSettings

ADDON_KIND = "segments"

_COMPRESSED_SIZE = 1 << 14
_SCALE = ":scale"
_ATTACHING = threading.Lock()


def is_segment_weight(name: str) -> bool:
    return name.startswith("segments.") or ".segment_update." in name


def is_narrow_weight(name: str) -> bool:
    return name.startswith("segments.narrow.")


def _build(model: Network, settings: SegmentSettings) -> Segments:
    model.config.segments = asdict(settings)
    model.segments = Segments(model.config, model.decoder)
    like = model.embedding.weight
    for module in model.modules():
        if isinstance(module, Segments | LowRankUpdate):
            module.to(like.device, like.dtype).train(model.training)
    return model.segments


@torch.no_grad()
def add_segments(model: Network, settings: SegmentSettings) -> None:
    """Gives the model new segments, in place of any that it has, starting as close to the base as they can."""
    check_count("max_segments", settings.max_segments)
    segments = _build(model, settings)
    for module in (*segments.modules(), *model.decoder.modules()):
        if module is segments or module is segments.cut_scorer or isinstance(module, LowRankUpdate):
            module.initialize()  # type: ignore[operator]
    # Both markers start as a less likely end token, and other lanes as a less visible distant past.
    end = model.config.eos_token_id
    segments.ends[:] = model.output_weight()[end]
    segments.end_bias[:] = -1 + (0 if model.output_bias is None else model.output_bias[end])
    segments.end_bias[DELETE] -= 2
    if model.config.family is not None:
        distant = model.decoder.self_table()[-1]
        segments.neighbour_bias[:] = distant.repeat(segments.neighbour_bias.shape[1] // len(distant)) - 3


def _segment_weights(model: Network) -> dict[str, Tensor]:
    return {name: weight for name, weight in model.state_dict().items() if is_segment_weight(name)}


def _compress(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Large matrices as int8, with a scale for each row. That is finer than the engine's own rounding."""
    stored = {}
    for name, weight in weights.items():
        if weight.ndim == 2 and weight.numel() >= _COMPRESSED_SIZE:
            stored[name + _SCALE] = scale = weight.float().abs().amax(1, keepdim=True).clamp(min=1e-20) / 127
            weight = (weight / scale).round().to(torch.int8)
        stored[name] = weight
    return stored


def _decompress(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    weights = {name: weight for name, weight in stored.items() if not name.endswith(_SCALE)}
    return weights | {name: weights[name] * stored[name + _SCALE] for name in weights if name + _SCALE in stored}


def save_segments(model: Network, path: str | Path) -> None:
    settings = segment_settings(model.config, 1)
    if not settings.rank:
        raise ValueError("These segments were trained together with their base, so save the whole model.")
    save_addon(path, model, ADDON_KIND, _compress(_segment_weights(model)), asdict(settings))


def _attach(model: Network, addon: Addon) -> None:
    # Trained only once the weights are in: another thread may be looking.
    _build(model, replace(SegmentSettings(**addon.settings), trained=False))
    addon.require(_segment_weights(model))
    model.load_state_dict(_decompress(addon.tensors), strict=False)
    model.config.segments = dict(addon.settings)


def load_segments(model: Network, path: str | Path) -> None:
    _attach(model, load_addon(path, model, ADDON_KIND))


def attach_bundled(model: Network) -> None:
    """Gives a model without segments the ones that ship with abreast for its weights."""
    with _ATTACHING:
        if model.segments is None and (found := find_bundled(model, ADDON_KIND)):
            _attach(model, found[0])


def require_segments(model: Network, num_segments: int) -> None:
    """Makes the model ready for a search with so many segments, or says how to train it."""
    check_count("num_segments", num_segments)
    if num_segments > 1:
        attach_bundled(model)
        segment_settings(model.config, num_segments)


def _training_command(config: AbreastConfig) -> str:
    model = config.name_or_path or config.base_model or "MODEL"
    return f"abreast train recoversat --model {model} --train-file TEXT --src-lang XX --tgt-lang YY --output-dir DIR"


def segment_settings(config: AbreastConfig, num_segments: int) -> SegmentSettings:
    settings = SegmentSettings(**config.segments or {})
    if not settings.trained:
        raise ValueError(f"This model was not trained for segments. Train it with: {_training_command(config)}")
    if num_segments > settings.max_segments:
        raise ValueError(
            f"num_segments is {num_segments}, and this model was trained for {settings.max_segments} at most."
        )
    return settings


def check_languages(
    config: AbreastConfig, settings: SegmentSettings, sources: Sequence[Sequence[int]], start: Sequence[int]
) -> None:
    """Every family names its languages by tokens around the source, or by the decoder's start."""
    lead, tail = list(settings.source_lead), list(settings.source_tail)
    framed = all([*source[: len(lead)], *source[len(source) - len(tail) :]] == lead + tail for source in sources)
    if not framed or list(start) != list(settings.start):
        pair = f"{settings.src_lang} to {settings.tgt_lang}" if settings.tgt_lang else "another kind of input"
        raise ValueError(
            f"This model's segments were trained for {pair}, and this input has another prefix or other language "
            f"tokens. Train for it with: {_training_command(config)}"
        )
