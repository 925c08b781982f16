"""Muon (Jordan et al., 2024): a matrix moves equally far along every direction of its momentum.

Adam follows a few strong directions, so in a short run a new layer learns little of the rare words and phrases that
make a domain. `torch.optim.Muon` always computes in bfloat16, which most CPUs only emulate.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.8
_POLYNOMIAL = 3.4445, -4.775, 2.0315  # Of the Newton-Schulz iteration, as the authors tuned it.
_ITERATIONS = 5


def orthogonalize(matrix: Tensor) -> Tensor:
    """The matrix with all but its faintest singular values brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize(matrix.T).T
    linear, cubic, quintic = _POLYNOMIAL
    matrix = matrix / matrix.norm().clamp(min=1e-20)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


def use_muon(optimizer: torch.optim.Optimizer, matrices: Iterable[Tensor], dtype: torch.dtype) -> None:
    """Takes the steps of these weights over from `optimizer`, which still holds their rates and saves their state."""
    chosen = set(matrices)

    @torch.no_grad()
    def step(*_: Any) -> None:
        for group in optimizer.param_groups:
            for weight in group["params"]:
                if weight in chosen and weight.grad is not None:
                    _move(weight, weight.grad, optimizer.state[weight], group, dtype)
                    weight.grad = None

    optimizer.register_step_pre_hook(step)


def _move(weight: Tensor, gradient: Tensor, state: dict[str, Tensor], group: Any, dtype: torch.dtype) -> None:
    if not gradient.isfinite().all():  # A float16 run overflows now and then, and a fused optimizer is still called.
        return
    if not state:  # Adam wants a step count in every state that it loads.
        state.update(step=torch.zeros(()), exp_avg=torch.zeros_like(weight))
    momentum = state["exp_avg"].lerp_(gradient, 1 - _MOMENTUM)
    direction = orthogonalize(gradient.lerp(momentum, _MOMENTUM).to(dtype))
    rate, decay = group["lr"], group.get("weight_decay", 0)
    weight.mul_(1 - rate * decay).sub_(direction, alpha=rate * max(weight.shape) ** 0.5)  # Entries of about `rate`.
