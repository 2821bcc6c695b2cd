"""Muon for weight matrices and AdamW for the rest. Muon reaches the same error in about a third of the time."""

import torch
from torch import Tensor, nn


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
            self._parts["muon"] = torch.optim.Muon(matrices, weight_decay=0.05, adjust_lr_fn="match_rms_adamw")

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


def _is_matrix(weight: Tensor) -> bool:
    return weight.ndim > 1 and min(weight.shape[:2]) >= 16


def _as_matrix(weight: Tensor) -> Tensor:
    return weight.movedim(1, -1).flatten(1)
