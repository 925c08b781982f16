"""Muon, which trains the domains' matrices inside whatever optimizer trains the rest."""

import copy

import pytest
import torch

from abreast.trainers.muon import orthogonalize, use_muon


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [(12, 40), (40, 12), (12, 12)])
def test_every_direction_is_kept_and_made_about_equally_long(shape, seed):
    torch.manual_seed(seed)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    matrix = left * torch.logspace(0, -2, 12) @ right * 1000.0 ** (seed - 1)
    lengths = left.T @ orthogonalize(matrix) @ right.T
    torch.testing.assert_close(lengths, lengths.diag().diag(), atol=1e-3, rtol=0)
    assert 0.6 < lengths.diag().min() <= lengths.diag().max() < 1.25


def make_optimizer(weights):
    optimizer = torch.optim.AdamW(weights, lr=0.01, weight_decay=0, fused=True)
    use_muon(optimizer, weights[:1], torch.float32)
    return optimizer


def step(optimizer, gradient):
    for weight in optimizer.param_groups[0]["params"]:
        weight.grad = gradient.clone()
    optimizer.step()


def test_only_the_chosen_matrix_takes_its_steps_and_they_resume_from_a_saved_state():
    first, second = torch.randn(2, 4, 16, generator=torch.Generator().manual_seed(0))
    weights = [torch.zeros(4, 16, requires_grad=True) for _ in range(2)]
    step(optimizer := make_optimizer(weights), first)
    torch.testing.assert_close(weights, [-0.04 * orthogonalize(first), -0.01 * first.sign()])

    resumed = make_optimizer(copies := copy.deepcopy(weights))
    resumed.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    step(optimizer, second)
    step(resumed, second)
    torch.testing.assert_close(copies, weights, atol=0, rtol=0)


@pytest.mark.parametrize("value", [0.0, torch.inf, torch.nan])
def test_a_gradient_that_is_zero_or_has_overflowed_does_no_harm(value):
    weight = torch.ones(4, 4, requires_grad=True)
    step(optimizer := make_optimizer([weight]), torch.full((4, 4), value))
    assert weight.eq(1).all()
    step(optimizer, torch.eye(4))
    assert weight.diag().lt(1).all()
