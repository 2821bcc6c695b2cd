"""Run a model's network: ONNX Runtime on a CPU, torch on a GPU."""

import importlib.util
import pkgutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from ctypes.util import find_library
from functools import cache

from oakgall import models
from oakgall.errors import BadInput, Unavailable, missing_extra
from oakgall.geometry import Array
from oakgall.models import Model
from oakgall.settings import settings

Predict = Callable[[Array], Array]

# Each is told the size of every batch that a network runs.
network_observers: list[Callable[[int], None]] = []


class Network(ABC):
    # How many inputs of different sizes are worth sending at once. On a CPU, padding costs more than batching gains.
    batch_size: int

    def __call__(self, inputs: Array) -> Array:
        for observe in network_observers:
            observe(len(inputs))
        return self._run(inputs)

    @abstractmethod
    def _run(self, inputs: Array) -> Array: ...


def load_network(model: Model, architecture: str) -> Network:
    """`architecture` names the torch class as "module:Class". It is imported only for a GPU."""
    if use_cuda():
        return TorchNetwork(model, architecture, "cuda")
    try:
        return OnnxNetwork((model.folder / models.GRAPH).read_bytes())
    except Exception as error:  # ONNX Runtime's errors have no common base.
        raise BadInput(f"cannot load {model.folder / models.GRAPH}: {error}") from None


def device_name() -> str:
    return "cuda" if use_cuda() else "cpu"


def gpu_memory_bytes() -> int:
    torch = sys.modules.get("torch")
    return int(torch.cuda.memory_reserved()) if torch and hasattr(torch, "cuda") and torch.cuda.is_initialized() else 0


def use_cuda() -> bool:
    device = settings().device
    if device == "cuda":
        if not importlib.util.find_spec("torch"):
            raise missing_extra("OAKGALL_DEVICE=cuda", "torch")
        if not _torch_sees_a_gpu():
            raise Unavailable("OAKGALL_DEVICE is cuda, but torch finds no usable CUDA device")
    return device == "cuda" or (device == "auto" and _has_driver() and _torch_sees_a_gpu())


@cache
def _has_driver() -> bool:
    # Importing torch takes seconds, so the cheap signs are looked for first.
    return bool(importlib.util.find_spec("torch") and (find_library("cuda") or find_library("nvcuda")))


def _torch_sees_a_gpu() -> bool:
    import torch

    return torch.cuda.is_available()


class OnnxNetwork(Network):
    batch_size = 1

    def __init__(self, graph: bytes) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # Pages run in parallel, one thread each. A pool inside the network would only fight them for cores.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # Sizes change with every input: an arena would keep the largest for ever, and no plan would be used twice.
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def _run(self, inputs: Array) -> Array:
        output: Array = self._session.run(None, {"input": inputs})[0]
        return output


class TorchNetwork(Network):
    batch_size = 32

    def __init__(self, model: Model, architecture: str, device: str) -> None:
        import safetensors.torch
        import torch

        build: Callable[..., torch.nn.Module] = pkgutil.resolve_name(architecture)
        self._module = build(**model.config.network)
        try:
            self._module.load_state_dict(safetensors.torch.load_file(model.folder / models.WEIGHTS))
        except (OSError, RuntimeError, safetensors.SafetensorError) as error:
            raise BadInput(f"cannot load {model.folder / models.WEIGHTS}: {error}") from None
        self._device = torch.device(device)
        if device == "cuda" and (megabytes := settings().gpu_memory_megabytes):
            torch.cuda.set_per_process_memory_fraction(min(1.0, megabytes * 2**20 / torch.cuda.mem_get_info()[1]))
        self._module.eval().to(self._device)

    def _run(self, inputs: Array) -> Array:
        import torch

        half = torch.autocast(self._device.type, torch.float16, enabled=self._device.type == "cuda")
        with torch.inference_mode(), half:
            output: torch.Tensor = self._module(torch.from_numpy(inputs).to(self._device))
        return output.float().cpu().numpy()
