"""A narrow decoder's first weights: the heads and units of the whole one that the loss would miss most.

They are chosen, and make up for the others, as in Optimal Brain Surgeon (Hassibi and Stork, NeurIPS 1992).
"""

import math
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ..modeling.layers import Attention, Block, Linear
from ..modeling.narrow_decoder import NarrowDecoder
from ..modeling.network import Network

_ROUNDS = 16  # Units go in so many groups, and the rest are judged anew after each.
_DAMPING = 0.01  # A share of each input's own variance. It keeps a refit from leaning on chance correlations.
_FLOOR = 1e-4  # A share of the mean variance, for inputs that were never seen to fire.


@dataclass
class _Moments:
    """The summed outer products of a linear map's inputs, and of the loss's gradients at its outputs."""

    inputs: Any = 0
    gradients: Any = 0

    def watch(self, linear: nn.Module, arguments: tuple[Any, ...], output: Tensor) -> None:
        def add(gradient: Tensor) -> None:
            counted = gradient.ne(0).any(-1)  # Padding has no gradient.
            inputs, gradient = arguments[0].detach()[counted].float(), gradient[counted].float()
            self.inputs, self.gradients = self.inputs + inputs.T @ inputs, self.gradients + gradient.T @ gradient

        if torch.is_grad_enabled():  # The teacher's pass goes through the same layers.
            output.requires_grad_().register_hook(add)


def _choose(weight: Tensor, moments: _Moments, size: int, count: int) -> tuple[Tensor, Tensor]:
    """The inputs of the `count` best groups of `size` inputs, and the matrix that makes the same outputs from them."""
    variances = moments.inputs.diag()
    damping = _DAMPING * variances + _FLOOR * variances.mean() + torch.finfo(torch.float32).eps
    inverse = torch.linalg.inv(moments.inputs.cpu().double() + damping.cpu().diag())
    weight, importance = weight.cpu().double(), moments.gradients.cpu().double()
    kept = torch.arange(weight.shape[1])
    at_once = math.ceil((len(kept) // size - count) / _ROUNDS)
    while surplus := len(kept) // size - count:
        groups = torch.arange(len(kept)).view(-1, size)
        effects = torch.einsum("ogi,ogj->gij", weight[:, groups], (importance @ weight)[:, groups])
        costs = torch.linalg.solve(inverse[groups[:, :, None], groups[:, None]], effects).diagonal(0, 1, 2).sum(1)
        order, dropped = costs.argsort(), min(at_once, surplus)
        gone, rest = groups[order[:dropped]].flatten(), groups[order[dropped:].sort().values].flatten()
        shift = torch.linalg.solve(inverse[gone][:, gone], inverse[gone][:, rest])
        weight = weight[:, rest] - weight[:, gone] @ shift
        inverse, kept = inverse[rest][:, rest] - inverse[rest][:, gone] @ shift, kept[rest]
    return kept, weight


def _narrow_block(whole: Any, narrow: Any, moments: _Moments) -> Tensor:
    """Fills `narrow`, and returns which heads or units it has."""
    size = whole.output.in_features // whole.heads if isinstance(whole, Attention) else 1
    kept, refit = _choose(whole.output.matrix(segmented=True), moments, size, narrow.output.in_features // size)
    narrow.norm.load_state_dict(whole.norm.state_dict())
    for name, linear in narrow.named_children():
        if isinstance(linear, Linear):
            source, is_last = whole.get_submodule(name), linear is narrow.output
            linear.weight.copy_(refit if is_last else source.matrix(segmented=True)[kept])
            if linear.bias is not None:
                linear.bias.copy_(source.bias if is_last else source.bias[kept])
    return kept[::size] // size


def make_narrow_decoder(model: Network, anchors: bool, losses: Iterable[Tensor]) -> NarrowDecoder:
    """`losses` must compute each batch's loss only when it is asked for, with segments through the whole decoder."""
    assert model.segments is not None
    whole, like = model.decoder, model.embedding.weight
    blocks: dict[str, Any] = {name: part for name, part in whole.named_modules() if isinstance(part, Block)}
    moments = {name: _Moments() for name in blocks}
    with ExitStack() as hooks, torch.enable_grad():
        for name, block in blocks.items():
            hooks.enter_context(block.output.register_forward_hook(moments[name].watch))
        for loss in losses:
            loss.backward()

    narrow = NarrowDecoder(model.config, anchors).to(like.device, like.dtype)
    with torch.no_grad():
        around = {name: weight for name, weight in whole.state_dict().items() if not name.startswith("layers.")}
        narrow.load_state_dict(around, strict=False)
        kept = {name: _narrow_block(blocks[name], narrow.get_submodule(name), moments.pop(name)) for name in blocks}
        tables = model.segments.extend_tables(whole.self_table(), whole.mask_table())
        for kind, table in zip(("self", "cross"), tables, strict=True):
            heads = [kept[f"layers.{i}.{kind}_attention"] + i * whole.heads for i in range(len(whole.layers))]
            # A table with one column serves all heads.
            narrow.get_parameter(f"{kind}_bias").copy_(table[1:, torch.cat(heads) % table.shape[1]])
    return narrow.train(model.training)
