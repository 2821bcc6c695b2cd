"""What a stage supplies so that the shared loop can train its network."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import torch

from oakgall.backends import Predict
from oakgall.geometry import Array
from oakgall.models import Model, ModelConfig
from oakgall.training.corpus import Sample

Batch = tuple[Array, ...]


class Recipe(ABC):
    """A network has one input and one output. The first array of a batch is its input."""

    # What `validate` returns, for the log and the card.
    measure: ClassVar[str]
    # The input's axes whose size varies, each with the number that its size is a multiple of.
    free_axes: ClassVar[dict[int, int]]
    # 0 for a recipe whose `solve` does all the learning.
    learning_rate: ClassVar[float] = 2e-3
    tries_int8: ClassVar[bool] = False
    # In points of `measure`.
    most_lost_to_int8: ClassVar[float] = 0.3
    # Another stage whose model this one is built on. Its default model serves when no other start is named.
    borrows_from: ClassVar[str | None] = None

    config: ModelConfig
    network: torch.nn.Module
    # By how many points of `measure` two equally good models may differ on so much held-back data.
    noise: float = 0.0

    @abstractmethod
    def __init__(self, samples: Sequence[Sample], start: ModelConfig | None) -> None:
        """Prepare the data, and set `config` and `network`. `start` describes the model to continue or borrow from."""

    @abstractmethod
    def batches(self, random: np.random.Generator) -> Iterator[Batch]:
        """Training batches, without end."""

    def loss(self, output: torch.Tensor, *targets: torch.Tensor) -> torch.Tensor:
        """Gets the network's output and the rest of the batch. A recipe with a learning rate must have one."""
        raise NotImplementedError

    @abstractmethod
    def validate(self, predict: Predict) -> float:
        """The error on held-back data; lower is better."""

    def change_needed(self, start_error: float) -> Literal["little", "some", "thorough"]:
        """Little, if hard training on so little data would only forget; thorough, if the start is of no use yet."""
        return "some"

    def solve(self, start: Model | None) -> None:  # noqa: B027
        """In place of gradient steps: work the model out directly, and keep `start` if that is better."""

    def finish(self, folder: Path, start: Model | None) -> None:  # noqa: B027
        """With the best weights in place: calibrate into `config`, and write any further files."""

    def predict(self, inputs: Array) -> Array:
        device = next(self.network.parameters()).device
        with torch.inference_mode(), mixed_precision(device):
            output: torch.Tensor = self.network(torch.from_numpy(inputs).to(device))
        return output.float().cpu().numpy()


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it; elsewhere it is emulated and slower than float32."""
    native = torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
