"""Model folders.

    model.json            the format version, the stage, the network's shape and the stage's own settings
    weights.safetensors   the network, for torch: training and GPUs
    network.onnx          the same network, for CPUs
    README.md             the card

A stage may keep further files beside these. None of them is a pickle.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from oakgall.errors import BadInput

FORMAT = 1
CONFIG, WEIGHTS, GRAPH, CARD = "model.json", "weights.safetensors", "network.onnx", "README.md"
CHECKPOINT = "checkpoint.safetensors"


class ModelConfig(BaseModel):
    format: int = FORMAT
    stage: str
    network: dict[str, Any] = {}
    settings: dict[str, Any] = {}


@dataclass(frozen=True)
class Model:
    folder: Path
    config: ModelConfig

    @classmethod
    def open(cls, folder: Path, stage: str, other_stage: str | None = None) -> "Model":
        try:
            config = ModelConfig.model_validate_json((folder / CONFIG).read_bytes())
        except OSError as error:
            raise BadInput(f"{folder} is not a model folder: {CONFIG}: {error.strerror}") from None
        except ValidationError as error:
            raise BadInput(f"{folder / CONFIG} is damaged: {error.errors()[0]['msg']}") from None
        if config.format > FORMAT:
            raise BadInput(f"{folder} has model format {config.format}; upgrade Oakgall to read it")
        if config.stage not in (stage, other_stage):
            raise BadInput(f"{folder} is a model for {config.stage}, not for {stage}")
        return cls(folder, config)

    def version(self) -> str:
        """Its hash covers every file that can change a result."""
        files = (path for path in self.folder.glob("[!.]*") if path.is_file() and path.name not in (CARD, CHECKPOINT))
        return version_of(self.folder.resolve().name, sorted(files))


def version_of(name: str, files: Iterable[Path]) -> str:
    """NAME@HASH."""
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return f"{name}@{digest.hexdigest()[:12]}"
