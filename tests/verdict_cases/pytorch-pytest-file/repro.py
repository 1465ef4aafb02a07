import pytest
import torch


@pytest.fixture
def log_probs():
    return torch.randn(5, 1, 3).log_softmax(2)


@pytest.mark.parametrize("label", [1, 10**12])
def test_loss_is_positive(log_probs, label):
    assert torch.nn.functional.ctc_loss(log_probs, torch.full((1, 2), label), [5], [2]) > 0
