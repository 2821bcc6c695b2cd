"""Muon for weight matrices and AdamW for the rest. Muon reaches the same error in about a third of the time."""

import torch
from torch import Tensor, nn

from oakgall.training.recipe import mixed_precision

_MOMENTUM, _WEIGHT_DECAY = 0.95, 0.05
# Jordan et al. (2024): five rounds of this odd polynomial bring every singular value near 1.
_ROUNDS, _LINEAR, _CUBIC, _QUINTIC = 5, 3.4445, -4.775, 2.0315


class Optimizer:
    def __init__(self, network: nn.Module, is_gentle: bool = False) -> None:
        """The network must already be channels-last, so that each kernel can be seen as a matrix without a copy.

        A gentle one is all AdamW. Muon moves as far in directions that a few examples say nothing about.
        """
        self._network = network
        self._matrices = [
            (each, _as_matrix(each.data)) for each in network.parameters() if _is_matrix(each) and not is_gentle
        ]
        others = [each for each in network.parameters() if is_gentle or not _is_matrix(each)]
        adamw = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.0, fused=True)
        self._parts: dict[str, torch.optim.Optimizer] = {"gentle" if is_gentle else "adamw": adamw}
        if matrices := [matrix for _, matrix in self._matrices]:
            self._parts["muon"] = _Muon(matrices, {})

    def step(self, learning_rate: float) -> None:
        nn.utils.clip_grad_norm_(self._network.parameters(), 2.0)
        for weight, matrix in self._matrices:
            matrix.grad = None if weight.grad is None else _as_matrix(weight.grad)
        for part in self._parts.values():
            part.param_groups[0]["lr"] = learning_rate
            part.step()
        self._network.zero_grad()

    def state(self) -> dict[str, Tensor]:
        return {
            f"{name}.{index}.{key}": value
            for name, part in self._parts.items()
            for index, values in part.state_dict()["state"].items()
            for key, value in values.items()
        }

    def restore(self, state: dict[str, Tensor]) -> None:
        for name, part in self._parts.items():
            nested: dict[int, dict[str, Tensor]] = {}
            for path, value in state.items():
                owner, index, key = path.split(".")
                if owner == name:
                    nested.setdefault(int(index), {})[key] = value
            part.load_state_dict({**part.state_dict(), "state": nested})


class _Muon(torch.optim.Optimizer):
    """torch's own always works in bfloat16, which makes a step five times as long on a processor without it."""

    def step(self) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        for matrix in self.param_groups[0]["params"]:
            if matrix.grad is None:
                continue
            momentum = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
            momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
            direction = _orthogonal(matrix.grad.lerp(momentum, _MOMENTUM))
            # Scaled to the size of AdamW's steps, so that one rate serves both.
            matrix.mul_(1 - rate * _WEIGHT_DECAY).sub_(direction, alpha=0.2 * rate * max(matrix.shape) ** 0.5)


def _orthogonal(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    with mixed_precision(matrix.device):
        for _ in range(_ROUNDS):
            square = matrix @ matrix.T
            matrix = matrix.addmm(square.addmm(square, square, beta=_CUBIC, alpha=_QUINTIC), matrix, beta=_LINEAR)
    return matrix


def _is_matrix(weight: Tensor) -> bool:
    return weight.ndim > 1 and min(weight.shape[:2]) >= 16


def _as_matrix(weight: Tensor) -> Tensor:
    return weight.movedim(1, -1).flatten(1)
