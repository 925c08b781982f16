"""How fast each weight should move. Checkpoints' matrices differ a hundredfold in scale."""

from typing import Any

from torch import Tensor

from ..modeling.addons import is_base_weight
from ..modeling.layers import Attention, Block, Linear
from ..modeling.model import AbreastForTranslation
from ..modeling.segments_setup import is_narrow_weight

_BIAS_SCALE = 80.0  # Attention biases and logits must move by whole units.
_VECTOR_SCALE = 20.0
_SCORER_SCALE = 0.7
_CLASSIFIER_SCALE = 0.25
_ZERO_SCALE = 0.02  # For a bias that starts at zero.


def natural_scales(model: AbreastForTranslation) -> dict[str, float]:
    """What to multiply the learning rate by, for the weights that it does not suit as it is."""
    config = model.config
    embedding = model.get_target_embeddings().weight.detach().float().std().item()
    if config.embedding_norm:
        embedding = 1.0
    elif config.scale_embedding:
        embedding *= config.hidden_size**0.5
    scales = {
        **dict.fromkeys(["neighbour_bias", "span_bias", "end_bias"], _BIAS_SCALE),
        **dict.fromkeys(["narrow.self_bias", "narrow.cross_bias"], _BIAS_SCALE / 4),  # They start trained.
        **dict.fromkeys(["opening", "running"], _VECTOR_SCALE * embedding),
        "ends": _VECTOR_SCALE * model.output_weight().detach().float().std().item(),
        "anchor": 2 * embedding * (2 * config.hidden_size) ** -0.5,
    }
    if config.family is None:  # A new model's weights are all small, and will grow.
        scales = {name: scale for name, scale in scales.items() if name.endswith("bias")}
    scales = {f"segments.{name}": scale for name, scale in scales.items()}
    if config.family is not None:
        matrices = {
            name: weight for name, weight in model.named_parameters() if weight.ndim > 1 and weight.requires_grad
        }
        whole = [name for name in matrices if is_base_weight(name) or is_narrow_weight(name)]
        scales = {name: matrices[name].std().item() for name in whole} | scales
    for name, module in model.named_modules():
        if isinstance(module, Linear) and module.segment_update is not None:
            scales[f"{name}.segment_update.up"] = module.weight.detach().float().std().item() * module.in_features**0.5
    return scales | {name: _SCORER_SCALE for name, _ in model.named_parameters() if ".cut_scorer." in name}


def _size(weight: Tensor) -> float:
    return weight.detach().float().square().mean().sqrt().item()


def _states_size(stack: Any) -> float:
    """Of a stack's result, which its last norm decides."""
    return _size(getattr(stack.final_norm, "weight", stack.layers[-1].feed_forward.norm.weight))


def domain_scales(model: AbreastForTranslation, domain_rate: float) -> dict[str, float]:
    """For tuning a checkpoint and its domains. A domain's last maps start at zero, so the states give their scale."""
    config = model.config
    if config.family is None:
        return {}
    scales = {name: _size(weight) for name, weight in model.named_parameters() if weight.requires_grad}
    decoded = _states_size(model.decoder) * (config.hidden_size**-0.5 if config.scale_output else 1)
    for name, block in model.domains.named_modules(prefix="domains"):
        if isinstance(block, Block):
            first: Any = block.value if isinstance(block, Attention) else block.expand
            inner = _size(block.norm.weight) * _size(first.weight) * first.in_features**0.5  # type: ignore[arg-type]
            states = decoded if name.endswith("adapter") else _states_size(model.encoder)
            scales[f"{name}.output.weight"] = states / (inner * first.out_features**0.5)
    for name in scales:
        if name.startswith("domain_classifiers."):
            scales[name] = _CLASSIFIER_SCALE
        elif name.startswith("domains."):
            scales[name] = domain_rate * (scales[name] or _ZERO_SCALE)
    return scales
