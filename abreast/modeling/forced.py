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
    network: Network, tokens: Tensor, states: Tensor, queries: Queries, pools: Pools, *, kind: str, layers: int
) -> list[Tensor]:
    """What a head of this kind needs from the translator: a `Reading`'s `source`, `target` and any `maps`."""
    source = torch.matmul(pools.source, states)
    target = torch.matmul(pools.read, network.get_target_embeddings()(queries.tokens))
    if kind == "head":
        return [source, target, word_maps(network, states, queries, pools, layers=layers)]
    _, decoded = attention_maps(network, states, queries, layers)
    embedded = torch.matmul(pools.source, network.embedding(tokens))
    return [_beside(embedded, source), _beside(target, torch.matmul(pools.written, decoded))]


def _beside(*vectors: Tensor) -> Tensor:
    """Embeddings and states differ in scale by orders of magnitude."""
    return torch.cat([unit_length(vector) for vector in vectors], -1)


class NamedHead(NamedTuple):
    """A head as a stage's option. The engine files a graph under its options' names, so this one names the weights."""

    head: AlignmentHead
    name: str

    def __str__(self) -> str:
        return self.name


def link_probabilities(network: Network, mask: Tensor, hints: Tensor, *inputs: Any, head: NamedHead) -> Tensor:
    """[batch, 1, target words, source words]. `inputs` are those of `read`."""
    config = head.head.config
    return head.head.probabilities(
        Reading(mask, hints, *read(network, *inputs, kind=config.kind, layers=config.layers))
    )


def decode_without(
    network: Network, tokens: Tensor, kept: Tensor, positions: Tensor, layout: Tensor, queries: Queries
) -> Tensor:
    """The decoder's states when each source embedding is multiplied by `kept`, [batch, source, 1]."""
    states = network.encode(network.embedding(tokens) * kept, positions, layout)
    return network.decode(queries, network.remember(states))[0]
