"""What the kraken engines for layout and HTR share."""

import threading
from pathlib import Path
from typing import Any

from oakgall.backends import use_cuda
from oakgall.engine import Engine, OwnOptions
from oakgall.errors import BadInput
from oakgall.models import version_of


class KrakenEngine(Engine[OwnOptions]):
    extra = ("kraken", "kraken")

    def load(self, task_model: Any, path: Path) -> None:
        try:
            self.model = task_model.load_model(path)
        except ValueError as error:
            raise BadInput(f"kraken cannot use {path}: {error}") from None
        self.model_version = version_of(path.name, [path])
        self.hardware = {"accelerator": "cuda" if use_cuda() else "cpu", "device": 1}
        # kraken keeps each call's settings on the model.
        self.lock = threading.Lock()

    @classmethod
    def accepts(cls, path: Path) -> bool:
        return path.is_file() and path.suffix in (".mlmodel", ".safetensors")
