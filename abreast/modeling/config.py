"""The one configuration that describes every supported family, and the parts added to it."""

import copy
from pathlib import Path
from typing import Any, Self

from transformers import PreTrainedConfig

FORMAT_VERSION = 2

_SHIM = "abreast_classes"


def check_format(subject: str, found: int, newest: int) -> None:
    if found > newest:
        raise ValueError(f"{subject} has format {found}, and this abreast reads up to {newest}: upgrade abreast.")


class AbreastConfig(PreTrainedConfig):
    """An encoder-decoder Transformer. The defaults give a pre-norm "base" model, to train from scratch.

    `relative_buckets` above 0 selects T5's position bias, and 0 a table of `max_positions` rows.
    `target_vocab_size` is set only when the decoder has its own embedding.
    `num_segments` is the K that decoding uses unless told otherwise. `segments` holds the settings of that part.
    """

    model_type = "abreast"
    keys_to_ignore_at_inference = ["cache"]
    attribute_map = {"num_hidden_layers": "decoder_layers"}

    format_version: int = FORMAT_VERSION
    family: str | None = None
    base_model: str | None = None

    vocab_size: int = 32000
    target_vocab_size: int | None = None
    hidden_size: int = 512
    encoder_layers: int = 6
    decoder_layers: int = 6
    encoder_heads: int = 8
    decoder_heads: int = 8
    head_size: int | None = None
    encoder_ffn_size: int = 2048
    decoder_ffn_size: int = 2048
    activation: str = "relu"
    gated_ffn: bool = False
    linear_bias: bool = True
    scale_attention: bool = True

    rms_norm: bool = False
    pre_norm: bool = True
    embedding_norm: bool = False
    norm_epsilon: float = 1e-5

    max_positions: int = 512
    relative_buckets: int = 0
    relative_max_distance: int = 128

    scale_embedding: bool = False
    scale_output: bool = False
    separate_output: bool = False
    output_bias: bool = False

    dropout: float = 0.1
    attention_dropout: float = 0.0
    activation_dropout: float = 0.0
    init_std: float = 0.02

    pad_token_id: int = 0
    eos_token_id: int = 1
    decoder_start_token_id: int | None = 0
    is_encoder_decoder: bool = True
    use_cache: bool = True
    task_specific_params: dict[str, Any] | None = None

    num_segments: int = 1
    segments: dict[str, Any] | None = None
    domains: list[str] | None = None
    domain_languages: dict[str, list[str | None]] | None = None  # The source and target that each was trained on.
    classified_domains: list[str] | None = None  # The classes of the two classifiers, if training used them.
    alignment_head: dict[str, Any] | None = None  # The config of a head that is saved inside.
    supervised_attention: dict[str, Any] | None = None  # The layer and head that joint training taught to align.

    def __post_init__(self, **kwargs: Any) -> None:
        check_format("This checkpoint", self.format_version, FORMAT_VERSION)
        self.format_version = FORMAT_VERSION  # Each format only adds to the one before.
        super().__post_init__(**kwargs)

    def changed(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        changed.update(changes)
        return changed

    @property
    def output_size(self) -> int:
        return self.target_vocab_size or self.vocab_size

    def size_of_heads(self, heads: int) -> int:
        return self.head_size or self.hidden_size // heads

    def own_languages(self) -> tuple[str | None, str | None]:
        """The source and the target that the segments were trained on, or else that all the domains were."""
        if self.segments and self.segments.get("tgt_lang"):
            return self.segments["src_lang"], self.segments["tgt_lang"]
        pairs = {(source, target) for source, target in (self.domain_languages or {}).values()}
        return pairs.pop() if len(pairs) == 1 else (None, None)

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Does nothing: the stock method would make the next save copy our source into the checkpoint."""

    def save_pretrained(self, save_directory: str | Path, *args: Any, **kwargs: Any) -> None:
        """Also writes the one import that lets `trust_remote_code=True` stand in for `import abreast`."""
        architecture = (self.architectures or ["AbreastForTranslation"])[0]
        self.auto_map = {"AutoConfig": f"{_SHIM}.AbreastConfig", "AutoModelForSeq2SeqLM": f"{_SHIM}.{architecture}"}
        Path(save_directory).mkdir(parents=True, exist_ok=True)
        Path(save_directory, f"{_SHIM}.py").write_text(
            "from abreast import *  # noqa: F403\n", encoding="utf-8", newline="\n"
        )
        super().save_pretrained(save_directory, *args, **kwargs)
