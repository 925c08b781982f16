"""The translation loss: cross-entropy with label smoothing and word-level distillation (Kim and Rush, EMNLP 2016)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from ..modeling.model import AbreastForTranslation
from ..modeling.relations import HIDDEN_BIAS


@dataclass(frozen=True)
class Candidates:
    """The tokens that a batch's softmax covers. Each sentence has its own, so its loss ignores its batch-mates."""

    tokens: Tensor | None  # None for the whole vocabulary.
    common: int  # The first so many tokens serve every sentence.
    allowed: Tensor | None  # [batch, the other tokens]
    columns: np.ndarray  # The column of each token id, and of the segments' two markers after them.

    @classmethod
    def of(cls, model: AbreastForTranslation, common: np.ndarray | None, own: np.ndarray) -> Self:
        """`own` is [batch, any number] token ids. Those outside the vocabulary are left out."""
        size = model.config.output_size
        if common is None:
            return cls(None, size, None, np.arange(size + 2))
        own = np.where((own >= 0) & (own < size), own, common[0])
        tokens = np.concatenate([common, np.setdiff1d(own, common)])
        columns = np.zeros(size + 2, np.int64)
        columns[[*tokens.tolist(), size, size + 1]] = np.arange(len(tokens) + 2)
        allowed = np.zeros((len(own), len(tokens)), bool)
        allowed[np.arange(len(own))[:, None], columns[own]] = True
        return cls(model.tensor(tokens), len(common), model.tensor(allowed[:, len(common) :]), columns)

    def log_probabilities(
        self, model: AbreastForTranslation, states: Tensor, rows: np.ndarray, segmented: bool
    ) -> Tensor:
        """[tokens, columns] for [tokens, width] states, each from the sentence that `rows` names."""
        logits = model.project(states, segmented, self.tokens)
        if self.allowed is not None:
            own = slice(self.common, self.common + self.allowed.shape[1])
            # The gradient of a hidden column is zero by itself, so autograd need not know.
            logits.detach()[:, own].masked_fill_(~self.allowed[rows], HIDDEN_BIAS)
        return torch.log_softmax(logits, -1, dtype=torch.float32)


def token_losses(
    scores: Tensor, labels: Tensor, teacher: Tensor | None, shares: Any, smoothing: float, smoothed: int
) -> tuple[Tensor, Tensor]:
    """Each token's loss, and by how much the teacher finds its label likelier, in nats and without a gradient.

    `scores` and `teacher` are [tokens, columns] log-probabilities, and `shares` is the teacher's share of each token's
    target. Smoothing spreads over the first `smoothed` columns.
    """
    surprise = -scores.gather(1, labels[:, None])[:, 0]
    losses, excess = surprise, surprise.detach()
    if teacher is not None:
        divergence = (teacher.exp() * (teacher - scores[:, : teacher.shape[1]])).sum(1)
        losses = torch.lerp(surprise, divergence, shares)
        known = teacher.gather(1, labels.clamp(max=teacher.shape[1] - 1)[:, None])[:, 0]
        excess = excess + known * (shares > 0)
    if smoothing:
        losses = torch.lerp(losses, -scores[:, :smoothed].mean(1), smoothing)
    return losses, excess
