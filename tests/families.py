"""Small random models of every supported family."""

import torch
import transformers

T5 = {"vocab_size": 96, "d_model": 32, "d_kv": 12, "d_ff": 48, "num_layers": 3, "num_decoder_layers": 2, "num_heads": 4}
T5 |= {"decoder_start_token_id": 0}
BART = {"vocab_size": 96, "d_model": 32, "encoder_layers": 2, "decoder_layers": 3, "max_position_embeddings": 64}
BART |= {"encoder_attention_heads": 2, "decoder_attention_heads": 4, "encoder_ffn_dim": 48, "decoder_ffn_dim": 40}
MARIAN = BART | {"pad_token_id": 95, "decoder_start_token_id": 95, "scale_embedding": True}

CONFIGS = {
    "t5": lambda: transformers.T5Config(**T5),
    "flan-t5": lambda: transformers.T5Config(**T5, feed_forward_proj="gated-gelu", tie_word_embeddings=False),
    "mt5": lambda: transformers.MT5Config(**T5),
    "marian": lambda: transformers.MarianConfig(**MARIAN, activation_function="swish"),
    "marian-two-vocabularies": lambda: transformers.MarianConfig(
        **MARIAN, decoder_vocab_size=104, share_encoder_decoder_embeddings=False
    ),
    "bart": lambda: transformers.BartConfig(**BART),
    "mbart": lambda: transformers.MBartConfig(**BART, scale_embedding=True, decoder_start_token_id=2),
    "m2m100": lambda: transformers.M2M100Config(**BART),
}


def stock_model(family, **overrides):
    """Every weight is disturbed, so that a misplaced norm or bias shows and the output depends on the source."""
    torch.manual_seed(0)
    config = CONFIGS[family]()
    config.update(overrides)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config).eval()
    if family in ("flan-t5", "mt5"):
        model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight) * 0.3)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if "embed_positions" not in name:
                weight.add_(torch.randn_like(weight) * 0.2)
        if hasattr(model, "final_logits_bias"):
            model.final_logits_bias.normal_(std=0.3)
            model.final_logits_bias[0, config.eos_token_id] = 1.5
    return model


def random_sources(config, lengths=(9, 4, 21, 13), seed=1):
    generator = torch.Generator().manual_seed(seed)
    return [[*torch.randint(4, 90, (n - 1,), generator=generator).tolist(), config.eos_token_id] for n in lengths]


def padded(rows, value):
    width = max(map(len, rows))
    return {
        "input_ids": torch.tensor([row + [value] * (width - len(row)) for row in rows]),
        "attention_mask": torch.tensor([[1] * len(row) + [0] * (width - len(row)) for row in rows]),
    }
