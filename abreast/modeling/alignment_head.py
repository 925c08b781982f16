"""Small networks that read word links off a translator's forced pass."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedConfig, PreTrainedModel, initialization

from .config import check_format
from .loading import load_checked

if TYPE_CHECKING:
    from .network import Network

HEAD_FORMAT = 1
KINDS = ("head", "eam")
HINTS = 7  # What the words' spellings and places say of a link. See `abreast.alignment.hints`.

_SAMPLE_SIZE = 64
_RELATED = 0.9  # Fine-tuning leaves the samples' cosine near 1, and unrelated weights give about 0.
_FAINT = 1e-4  # Attention below this is not worth normalising.
_RARE = -4.0  # About one word pair in fifty is a link.
_LEFT_OUT = -3e4


class Reading(NamedTuple):
    """A forced pass, pooled to words. The explicit model reads neither `hints` nor `maps`."""

    mask: Any  # [batch, 1, target words, source words]
    hints: Any  # [batch, HINTS, target words, source words]
    source: Any  # [batch, source words, width]
    target: Any  # [batch, target words, width]
    maps: Any = None  # [batch, 2 * layers * heads, target words, source words]


class AlignmentHeadConfig(PreTrainedConfig):
    """`kind` is "head", the learned head over attention maps, or "eam", the explicit alignment model.

    It reads `layers` decoder layers, each with `heads` attention heads, of a translator `width` wide.
    `base_sample` holds a few of that translator's weights, by which it knows it and models tuned from it.
    A pair of words is linked if it scores above `threshold`.
    """

    model_type = "abreast-alignment-head"

    format_version: int = HEAD_FORMAT
    kind: str = "head"
    base_model: str | None = None
    base_sample: list[float] | None = None
    width: int = 512
    layers: int = 3
    heads: int = 8
    channels: int = 32
    blocks: int = 3
    dropout: float = 0.2
    threshold: float = 0.5

    def __post_init__(self, **kwargs: Any) -> None:
        check_format("This alignment head", self.format_version, HEAD_FORMAT)
        if self.kind not in KINDS:
            raise ValueError(f"Unknown kind of alignment head {self.kind!r}. Known: {', '.join(KINDS)}.")
        super().__post_init__(**kwargs)


def unit_length(vectors: Tensor) -> Tensor:
    """Padding is all zeros, which the default epsilon would turn into NaN in half precision."""
    return functional.normalize(vectors, dim=-1, eps=_FAINT)


class WordProjection(nn.Module):
    """Word vectors of any scale as channels: [batch, words, width] to [batch, channels, words]."""

    def __init__(self, width: int, channels: int, dropout: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(width, channels))
        self.dropout = nn.Dropout(dropout)

    def forward(self, words: Tensor) -> Tensor:
        # As a plain product it stays in float on the engine.
        projected = torch.matmul(self.dropout(unit_length(words)), self.weight)
        return torch.permute(projected, (0, 2, 1))


class GridBlock(nn.Module):
    """Shows each word pair its neighbours, and its strongest rivals for either word."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.neighbours = nn.Conv2d(channels, channels, 3, padding=1)
        self.same_source = nn.Conv2d(channels, channels, 1, bias=False)
        self.same_target = nn.Conv2d(channels, channels, 1, bias=False)

    def forward(self, grid: Tensor, mask: Tensor) -> Tensor:
        rivals = self.same_source(torch.amax(grid, 2, True)) + self.same_target(torch.amax(grid, 3, True))
        return grid + torch.relu(self.neighbours(grid) + rivals) * mask


class AlignmentHead(PreTrainedModel):
    """Scores every pair of a source word and a target word. It saves alone, or as a translator's `alignment_head`.

    The explicit alignment model is that of Li et al. (ACL 2019).
    """

    config_class = AlignmentHeadConfig
    base_model_prefix = ""

    def __init__(self, config: AlignmentHeadConfig) -> None:
        super().__init__(config)
        channels = config.channels
        width = config.width * (2 if config.kind == "eam" else 1)
        self.source = WordProjection(width, channels, config.dropout)
        self.target = WordProjection(width, channels, config.dropout)
        if config.kind == "head":
            self.entry = nn.Conv2d(3 * 2 * config.layers * config.heads + HINTS, channels, 1)
            self.blocks = nn.ModuleList(GridBlock(channels) for _ in range(config.blocks))
        self.exit = nn.Conv2d(channels, 1, 1)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, WordProjection):
            initialization.normal_(module.weight, std=0.5 if self.config.kind == "eam" else 0.025)
        elif isinstance(module, nn.Conv2d):
            initialization.kaiming_uniform_(module.weight, a=5**0.5)
            if module.bias is not None:
                initialization.constant_(module.bias, _RARE if module is self.exit else 0.0)

    @classmethod
    def for_translator(cls, translator: "Network", kind: str = "head", **settings: Any) -> Self:
        """An untrained head. The learned head reads the lower half of the decoder unless `layers` says otherwise."""
        own = translator.config
        defaults = {"layers": min(own.decoder_layers, max(3, own.decoder_layers // 2))}
        if kind == "eam":
            defaults = {"layers": own.decoder_layers, "channels": 128}
        config = AlignmentHeadConfig(
            kind=kind,
            base_model=own.base_model,
            base_sample=_sample(translator).tolist(),
            width=own.hidden_size,
            heads=own.decoder_heads,
            **defaults | settings,
        )
        if not 1 <= config.layers <= own.decoder_layers:
            raise ValueError(f"A head can read 1 to {own.decoder_layers} of this model's layers, not {config.layers}.")
        return cls(config).to(translator.device)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | Path, *args: Any, **kwargs: Any) -> Self:
        return load_checked(super().from_pretrained, pretrained_model_name_or_path, *args, **kwargs)

    def check_fits(self, translator: "Network") -> None:
        if not head_fits(self.config, translator):
            base = self.config.base_model or "another translator"
            raise ValueError(f"This alignment head was trained on {base}, and this model is not that or tuned from it.")

    def forward(self, reading: Reading) -> Tensor:
        """Logits, [batch, 1, target words, source words]."""
        mask = reading.mask
        grid = torch.unsqueeze(self.source(reading.source), 2) + torch.unsqueeze(self.target(reading.target), 3)
        if self.config.kind == "eam":
            return self.exit(torch.tanh(grid)) + (mask * -_LEFT_OUT + _LEFT_OUT)
        maps = reading.maps
        shares = [maps / (torch.sum(maps, axis, True) + _FAINT) for axis in (2, 3)]
        grid = torch.relu(grid + self.entry(torch.cat([torch.sqrt(maps), *shares, reading.hints], 1))) * mask
        for block in self.blocks:
            grid = block(grid, mask)
        return self.exit(grid)

    def probabilities(self, reading: Reading) -> Tensor:
        """Of each link by itself or, for the explicit model, of each source word given the target word."""
        logits = self(reading)
        return (torch.softmax(logits, -1) if self.config.kind == "eam" else torch.sigmoid(logits)) * reading.mask


def _sample(translator: "Network") -> Tensor:
    weight = translator.get_parameter("decoder.layers.0.cross_attention.key.weight")
    return weight.detach().flatten()[:_SAMPLE_SIZE].float().cpu()


def head_fits(config: AlignmentHeadConfig, translator: "Network") -> bool:
    """Whether the head was trained on this translator, or on the one that it was tuned from."""
    own = translator.config
    if (config.width, config.heads) != (own.hidden_size, own.decoder_heads) or config.layers > own.decoder_layers:
        return False
    if config.base_sample is None:
        return True
    return bool(functional.cosine_similarity(torch.tensor(config.base_sample), _sample(translator), 0) > _RELATED)
