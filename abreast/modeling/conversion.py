"""Stock Transformers models as our configuration and our weight names."""

import re
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel

from .config import AbreastConfig

_T5_FAMILIES = ("t5", "mt5")

_BART_FAMILIES: dict[str, dict[str, bool]] = {
    "marian": {"pre_norm": False, "embedding_norm": False, "output_bias": True},
    "bart": {"pre_norm": False, "embedding_norm": True, "output_bias": True},
    "mbart": {"pre_norm": True, "embedding_norm": True, "output_bias": True},
    "m2m_100": {"pre_norm": True, "embedding_norm": False, "output_bias": False},
}

FAMILIES = (*_T5_FAMILIES, *_BART_FAMILIES)

# Applied in order, each to the result of the one before.
_RENAMES = [
    (r"^model\.", ""),
    (r"\.block\.0\.layer\.0\.SelfAttention\.relative_attention_bias", ".position_bias"),
    (r"\.block\.", ".layers."),
    (r"\.layer\.0\.(SelfAttention\.)?|\.self_attn[._]", ".self_attention."),
    (r"^(decoder\.layers\.\d+)\.(layer\.1\.(EncDecAttention\.)?|encoder_attn[._])", r"\1.cross_attention."),
    (r"\.layer\.\d\.(DenseReluDense\.)?", ".feed_forward."),
    (r"(\d)\.(fc1|fc2|final_layer_norm)", r"\1.feed_forward.\2"),
    (r"coder\.(final_)?layer_norm", "coder.final_norm"),
    (r"\.(final_)?layer_norm\.", ".norm."),
    (r"\.layernorm_embedding\.", ".embedding_norm."),
    (r"\.q(_proj)?\.", ".query."),
    (r"\.k(_proj)?\.", ".key."),
    (r"\.v(_proj)?\.", ".value."),
    (r"\.(o|out_proj|wo|fc2)\.", ".output."),
    (r"\.(wi|wi_0|fc1)\.", ".expand."),
    (r"\.wi_1\.", ".gated."),
]


def check_family(config: PreTrainedConfig) -> None:
    if config.model_type not in FAMILIES:
        raise ValueError(f"Unknown model type {config.model_type!r}. Supported: {', '.join(FAMILIES)} (and NLLB).")


def convert(stock: PreTrainedModel) -> tuple[AbreastConfig, dict[str, Tensor]]:
    """The weights share their memory with `stock`'s."""
    check_family(stock.config)
    config, weights = stock.config, _weights(stock)
    target = weights.get("target_embedding.weight")
    converted = AbreastConfig(
        family=config.model_type,
        # A folder's path means nothing elsewhere, and must not be published with the model.
        base_model=stock.name_or_path if not Path(stock.name_or_path).exists() else None,
        name_or_path=stock.name_or_path,
        dtype=stock.dtype,
        vocab_size=len(weights["embedding.weight"]),
        target_vocab_size=None if target is None else len(target),
        separate_output="output.weight" in weights,
        hidden_size=config.d_model,
        pad_token_id=config.pad_token_id,
        eos_token_id=config.eos_token_id,
        decoder_start_token_id=getattr(config, "decoder_start_token_id", None),
        task_specific_params=getattr(config, "task_specific_params", None),
        **(_t5_settings(config) if config.model_type in _T5_FAMILIES else _bart_settings(config)),
    )
    if prefix := getattr(config, "prefix", None):
        converted.prefix = prefix
    return converted, weights


def _t5_settings(config: PreTrainedConfig) -> dict[str, Any]:
    return {
        "encoder_layers": config.num_layers,
        "decoder_layers": config.num_decoder_layers,
        **dict.fromkeys(["encoder_heads", "decoder_heads"], config.num_heads),
        **dict.fromkeys(["encoder_ffn_size", "decoder_ffn_size"], config.d_ff),
        **dict.fromkeys(["dropout", "attention_dropout", "activation_dropout"], config.dropout_rate),
        "head_size": config.d_kv,
        "activation": config.dense_act_fn,
        "gated_ffn": config.is_gated_act,
        "linear_bias": False,
        "scale_attention": False,
        "rms_norm": True,
        "norm_epsilon": config.layer_norm_epsilon,
        "max_positions": getattr(config, "n_positions", 512),
        "relative_buckets": config.relative_attention_num_buckets,
        "relative_max_distance": config.relative_attention_max_distance,
        "scale_output": getattr(config, "scale_decoder_outputs", False),
    }


def _bart_settings(config: PreTrainedConfig) -> dict[str, Any]:
    same = ["encoder_layers", "decoder_layers", "scale_embedding", "dropout", "attention_dropout", "activation_dropout"]
    return {
        **{name: getattr(config, name) for name in same},
        **_BART_FAMILIES[config.model_type],
        "encoder_heads": config.encoder_attention_heads,
        "decoder_heads": config.decoder_attention_heads,
        "encoder_ffn_size": config.encoder_ffn_dim,
        "decoder_ffn_size": config.decoder_ffn_dim,
        "activation": config.activation_function,
        "max_positions": config.max_position_embeddings,
    }


def _weights(stock: PreTrainedModel) -> dict[str, Tensor]:
    weights = {}
    for name, weight in stock.state_dict().items():
        if not re.search("shared|embed_tokens|embed_positions|lm_head|final_logits_bias", name):
            for pattern, replacement in _RENAMES:
                name = re.sub(pattern, replacement, name)
            weights[name] = weight

    # Configs misreport tying, so the tensors decide.
    source, target = stock.get_encoder().embed_tokens.weight, stock.get_decoder().embed_tokens.weight
    weights["embedding.weight"] = source
    if not _same(source, target):
        weights["target_embedding.weight"] = target
    if not _same(target, stock.lm_head.weight):
        weights["output.weight"] = stock.lm_head.weight
    if hasattr(stock, "final_logits_bias"):
        weights["output_bias"] = stock.final_logits_bias[0]

    for name, stack in (("encoder", stock.get_encoder()), ("decoder", stock.get_decoder())):
        if (positions := getattr(stack, "embed_positions", None)) is not None:
            table = positions.weights if hasattr(positions, "weights") else positions.weight
            weights[f"{name}.positions.weight"] = table[getattr(positions, "offset", 0) :].clone()
    return {name: weight.detach() for name, weight in weights.items()}


def _same(first: Tensor, second: Tensor) -> bool:
    return first is second or torch.equal(first, second)
