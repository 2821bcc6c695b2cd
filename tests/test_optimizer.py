import copy

import pytest
import torch

from oakgall.training.optimizer import Optimizer


@pytest.mark.parametrize("shape", [(24, 40), (40, 24)])
def test_matrices_move_as_under_torchs_muon_also_after_resuming(shape):
    torch.manual_seed(0)
    layer = torch.nn.Linear(*shape)
    twin, start = copy.deepcopy(layer), layer.weight.detach().clone()
    optimizer = Optimizer(layer)
    reference = torch.optim.Muon([twin.weight], 0.01, weight_decay=0.05, adjust_lr_fn="match_rms_adamw")
    for _ in range(4):
        twin.weight.grad = torch.randn_like(start) / 100
        layer.weight.grad = twin.weight.grad.clone()
        optimizer.step(0.01)
        reference.step()
        state, optimizer = optimizer.state(), Optimizer(layer)
        optimizer.restore(state)
    assert (layer.weight - twin.weight).norm() < 0.05 * (twin.weight - start).norm()
