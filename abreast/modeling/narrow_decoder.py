"""A second decoder for segments, of half the width, which trades a little quality for time."""

import math

import torch
from torch import Tensor, nn
from transformers import initialization

from . import segment_layout as layout
from .config import AbreastConfig
from .layers import DecoderLayer, Stack, with_hidden_row


class NarrowDecoder(Stack):
    """Half of each layer's attention heads and feed-forward units. Each layer keeps other heads, with their biases."""

    def __init__(self, config: AbreastConfig, anchors: bool) -> None:
        config = config.changed(
            head_size=config.size_of_heads(config.decoder_heads),
            decoder_heads=math.ceil(config.decoder_heads / 2),
            decoder_ffn_size=math.ceil(config.decoder_ffn_size / 2),
        )
        super().__init__(config, [DecoderLayer(config) for _ in range(config.decoder_layers)], config.decoder_heads)
        self.position_bias = None
        columns = config.decoder_layers * config.decoder_heads
        own_lane = max(config.relative_buckets, 1)
        self.self_bias = nn.Parameter(torch.empty(own_lane + math.prod(layout.NEIGHBOUR_SHAPE), columns))
        self.cross_bias = nn.Parameter(torch.empty(1 + anchors * math.prod(layout.SPAN_SHAPE), columns))

    def initialize(self) -> None:
        for table in (self.self_bias, self.cross_bias):
            initialization.zeros_(table)

    def self_table(self) -> Tensor:
        return with_hidden_row(self.self_bias)

    def mask_table(self) -> Tensor:
        return with_hidden_row(self.cross_bias)
