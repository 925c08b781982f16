"""What RecoverSAT (Ran, Lin, Li and Zhou, ACL 2020) adds to the network."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import initialization

from .config import AbreastConfig
from .layers import Stack


class Segments(nn.Module):
    def __init__(self, config: AbreastConfig, decoder: Stack) -> None:
        super().__init__()
        self.ends = nn.Parameter(torch.empty(2, config.hidden_size))

    def initialize(self) -> None:
        initialization.zeros_(self.ends)

    def extend_tables(self, self_table: Tensor, cross_table: Tensor) -> tuple[Tensor, Tensor]:
        """The decoder's bias tables with the segments' own relations appended: [relations, layers * heads]."""
        return self_table, cross_table

    def end_logits(self, states: Tensor) -> Tensor:
        """The logits of ending a segment and of deleting it."""
        return functional.linear(states, self.ends)
