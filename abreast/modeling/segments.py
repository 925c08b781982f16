"""What RecoverSAT (Ran, Lin, Li and Zhou, ACL 2020) and its source anchors add to the network."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import initialization

from . import segment_layout as layout
from .config import AbreastConfig
from .layers import Linear, LowRankUpdate, Stack
from .narrow_decoder import NarrowDecoder

END, DELETE = 0, 1  # Their token ids follow the vocabulary's.

# What the cut scorer predicts at each source word: the logits that a cut before it crosses a word link, and that it
# makes the decoder depart from the left-to-right translation; and the log of how many tokens the word becomes.
CROSSING, DEPARTURE, LOG_LENGTH = range(3)

_NARROW_LONGEST = 100  # Source tokens. Corpora have few longer sentences, and a narrow decoder loses words of them.


@dataclass(frozen=True)
class SegmentSettings:
    """The contents of `config.segments`."""

    max_segments: int = 10
    anchors: bool = True  # Whether each segment translates a span of the source. Without them, it is the paper's model.
    rank: int = 64  # Of the updates to the decoder's matrices. With 0 there are none, and the base itself must learn.
    cut_price: float = 24.0  # How many steps a cut that is sure to go wrong would have to save, at K=2.
    narrow_from: int | None = None  # The narrow decoder, if any, writes sentences of this many segments or more.

    # Set by training: the languages, and the tokens by which a search knows them.
    trained: bool = False
    src_lang: str | None = None
    tgt_lang: str | None = None
    start: Sequence[int] = ()
    source_lead: Sequence[int] = ()
    source_tail: Sequence[int] = ()

    def shape(self) -> tuple[int, bool, int]:
        """What decides which weights there are."""
        return self.max_segments, self.anchors, self.rank

    def price(self, num_segments: int) -> float:
        """Whoever allows more segments wants more speed, and so takes riskier cuts."""
        return self.cut_price / math.sqrt(max(num_segments - 1, 1))

    def is_narrow(self, num_segments: int, source_length: int) -> bool:
        """Whether the narrow decoder writes a sentence that is cut into so many segments."""
        return self.narrow_from is not None and num_segments >= self.narrow_from and source_length <= _NARROW_LONGEST


def _matrix(outputs: int, inputs: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(outputs, inputs))


def _unit(states: Tensor, width: int, like: Tensor) -> Tensor:
    """Encoder states differ greatly in scale between checkpoints."""
    return functional.rms_norm(states, (width,), like.new_ones(width), 1e-6)


class CutScorer(nn.Module):
    """Reads the encoder's states on both sides of each source boundary."""

    def __init__(self, width: int) -> None:
        super().__init__()
        inner = max(width // 2, 32)
        self.width = width
        self.first, self.first_bias = _matrix(inner, 2 * width), nn.Parameter(torch.empty(inner))
        self.second, self.second_bias = _matrix(inner, inner), nn.Parameter(torch.empty(inner))
        self.last, self.last_bias = _matrix(LOG_LENGTH + 1, inner), nn.Parameter(torch.empty(LOG_LENGTH + 1))

    def initialize(self) -> None:
        for weight in (self.first, self.second):
            initialization.normal_(weight, std=weight.shape[1] ** -0.5)
        for weight in (self.last, self.first_bias, self.second_bias, self.last_bias):
            initialization.zeros_(weight)

    def forward(self, previous: Tensor, states: Tensor) -> Tensor:
        """[batch, source, 3] for the boundary before each token."""
        sides = torch.cat([_unit(side, self.width, self.first) for side in (previous, states)], -1)
        inner = functional.relu(functional.linear(sides, self.first, self.first_bias))
        inner = inner + functional.relu(functional.linear(inner, self.second, self.second_bias))
        return functional.linear(inner, self.last, self.last_bias)


class Segments(nn.Module):
    """Building it also gives each of the decoder's matrices its update."""

    word_starts: Tensor

    def __init__(self, config: AbreastConfig, decoder: Stack) -> None:
        super().__init__()
        settings = SegmentSettings(**config.segments or {})
        width, columns = config.hidden_size, config.decoder_layers * config.decoder_heads
        self.ends = _matrix(2, width)
        self.end_bias = nn.Parameter(torch.empty(2))
        self.opening, self.running = (_matrix(width, 2 * settings.max_segments) for _ in range(2))
        self.neighbour_bias = _matrix(math.prod(layout.NEIGHBOUR_SHAPE), columns)
        self.span_bias = _matrix(math.prod(layout.SPAN_SHAPE), columns) if settings.anchors else None
        self.anchor = _matrix(width, 2 * width) if settings.anchors else None
        self.cut_scorer = CutScorer(width) if settings.anchors else None
        with initialization.no_init_weights():
            self.narrow = None if settings.narrow_from is None else NarrowDecoder(config, settings.anchors)
        self.register_buffer("word_starts", torch.ones(config.vocab_size, dtype=torch.bool))
        for linear in [module for module in decoder.modules() if isinstance(module, Linear)]:
            sizes = linear.in_features, linear.out_features
            linear.segment_update = LowRankUpdate(*sizes, min(settings.rank, *sizes)) if settings.rank else None

    def initialize(self) -> None:
        for weight in (self.ends, self.end_bias, self.anchor, self.neighbour_bias):
            if weight is not None:
                initialization.zeros_(weight)
        for weight in (self.opening, self.running):
            initialization.normal_(weight, std=0.02)
        initialization.ones_(self.word_starts)
        if self.span_bias is not None:
            bias = torch.zeros(*layout.SPAN_SHAPE, 1)
            bias[:, :, layout.BEFORE], bias[:, :, layout.AFTER] = -2, -1
            bias[1, 0, layout.BEFORE], bias[1, 0, layout.OPENING.start] = -3, 2
            initialization.copy_(self.span_bias, bias.flatten(0, 2).expand_as(self.span_bias))

    def extend_tables(self, self_table: Tensor, cross_table: Tensor) -> tuple[Tensor, Tensor]:
        """The decoder's bias tables with the segments' own relations appended: [relations, layers * heads]."""

        def extend(table: Tensor, rows: Tensor | None) -> Tensor:
            return table if rows is None else torch.cat([table.repeat(1, rows.shape[1] // table.shape[1]), rows])

        return extend(self_table, self.neighbour_bias), extend(cross_table, self.span_bias)

    def offsets(self, features: Tensor, anchors: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """What each lane adds to its start tokens, and to its words: [batch, lanes, width].

        `anchors` is empty, or the encoder's states before and at each span's start, and 1 for all lanes but the first.
        """
        opening, running = functional.linear(features, self.opening), functional.linear(features, self.running)
        if self.anchor is not None:
            *sides, later = anchors
            joined = torch.cat([_unit(side, len(self.anchor), self.anchor) for side in sides], -1)
            opening = opening + functional.linear(joined, self.anchor) * later
        return opening, running

    def end_logits(self, states: Tensor) -> Tensor:
        """The logits of ending a segment and of deleting it."""
        return functional.linear(states, self.ends, self.end_bias)
