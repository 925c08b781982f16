"""How fast each weight should move. Checkpoints' matrices differ a hundredfold in scale."""

from ..modeling.addons import is_base_weight
from ..modeling.layers import Linear
from ..modeling.model import AbreastForTranslation

_BIAS_SCALE = 80.0  # Attention biases and logits must move by whole units.
_VECTOR_SCALE = 20.0
_SCORER_SCALE = 0.7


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
        scales |= {name: weight.std().item() for name, weight in matrices.items() if is_base_weight(name)}
    for name, module in model.named_modules():
        if isinstance(module, Linear) and module.segment_update is not None:
            scales[f"{name}.segment_update.up"] = module.weight.detach().float().std().item() * module.in_features**0.5
    return scales | {name: _SCORER_SCALE for name, _ in model.named_parameters() if ".cut_scorer." in name}
