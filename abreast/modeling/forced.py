"""Stages that feed the decoder a given target, and pool what it did from pieces to words."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from .alignment_head import AlignmentHead, Reading, unit_length
from .network import Network, Queries


class Pools(NamedTuple):
    """Weights that turn pieces into words. Prefixes, language tokens and end tokens are in no word."""

    source: Any  # [batch, source words, source]: the sum of a word's pieces
    written: Any  # [batch, target words, queries]: the mean of the steps that write a word's pieces
    read: Any  # The same for the steps that take them as input, one later: "shifted" attention.


def attention_maps(network: Network, states: Tensor, queries: Queries, layers: int) -> tuple[Tensor, Tensor]:
    """The first layers' cross-attention, [batch, layers * heads, queries, source], and the states after them."""
    maps: list[Tensor] = []
    decoded, _ = network.decode(queries, network.remember(states)[:layers], None, maps)
    return torch.cat(maps, 1), decoded


def word_maps(network: Network, states: Tensor, queries: Queries, pools: Pools, *, layers: int) -> Tensor:
    """All the plain maps and then all the shifted ones: [batch, 2 * layers * heads, target words, source words]."""
    maps, _ = attention_maps(network, states, queries, layers)
    maps = torch.matmul(maps, torch.unsqueeze(torch.permute(pools.source, (0, 2, 1)), 1))
    return torch.cat([torch.matmul(torch.unsqueeze(pool, 1), maps) for pool in (pools.written, pools.read)], 1)


def read(
    network: Network,
    head: AlignmentHead,
    tokens: Tensor,
    states: Tensor,
    queries: Queries,
    pools: Pools,
    grid: tuple[Tensor, Tensor],
) -> Reading:
    """What `head` needs. `grid` is the mask and the hints, each [batch, channels, target words, source words]."""
    mask, hints = grid
    source = torch.matmul(pools.source, states)
    target = torch.matmul(pools.read, network.get_target_embeddings()(queries.tokens))
    if head.config.kind == "head":
        maps = word_maps(network, states, queries, pools, layers=head.config.layers)
        return Reading(source, target, mask, maps, hints)
    _, decoded = attention_maps(network, states, queries, head.config.layers)
    embedded = torch.matmul(pools.source, network.embedding(tokens))
    return Reading(_beside(embedded, source), _beside(target, torch.matmul(pools.written, decoded)), mask)


def _beside(*vectors: Tensor) -> Tensor:
    """Embeddings and states differ in scale by orders of magnitude."""
    return torch.cat([unit_length(vector) for vector in vectors], -1)


class NamedHead(NamedTuple):
    """A head as a stage's option. The engine files a graph under its options' names, so this one names the weights."""

    head: AlignmentHead
    name: str

    def __str__(self) -> str:
        return self.name


def link_probabilities(network: Network, *inputs: Any, head: NamedHead) -> Tensor:
    """[batch, 1, target words, source words], for the inputs of `read`."""
    return head.head.probabilities(read(network, head.head, *inputs))


def decode_without(
    network: Network, tokens: Tensor, kept: Tensor, positions: Tensor, layout: Tensor, queries: Queries
) -> Tensor:
    """The decoder's states when each source embedding is multiplied by `kept`, [batch, source, 1]."""
    states = network.encode(network.embedding(tokens) * kept, positions, layout)
    return network.decode(queries, network.remember(states))[0]
