"""Run a model's network: ONNX Runtime on a CPU, torch on a GPU."""

import importlib.util
import pkgutil
import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from ctypes.util import find_library
from functools import cache

import numpy as np

from oakgall import models
from oakgall.batcher import Batcher
from oakgall.errors import BadInput, Unavailable, missing_extra
from oakgall.geometry import Array
from oakgall.models import Model
from oakgall.settings import settings

Predict = Callable[[Array], Array]

# Input values: four tiles of a page, or some hundreds of lines.
_VALUES_A_BATCH = 16_000_000
_BATCH_WAIT_SECONDS = 0.003

# Each is told the size of every batch that a network runs.
network_observers: list[Callable[[int], None]] = []


class Network(ABC):
    # Lines are padded to a multiple of this width, so that those of about one length can share a batch.
    width_step: int

    def __call__(self, inputs: Array) -> Array:
        return self._run(inputs)

    def map(self, inputs: Iterable[Array]) -> Iterator[Array]:
        """The outputs in order. A GPU works ahead, while the caller prepares inputs and uses outputs."""
        return map(self, inputs)

    @abstractmethod
    def _run(self, inputs: Array) -> Array: ...


def outputs_of(predict: Predict, inputs: Iterable[Array]) -> Iterator[Array]:
    return predict.map(inputs) if isinstance(predict, Network) else map(predict, inputs)


def _observe(inputs: Array) -> None:
    for observe in network_observers:
        observe(len(inputs))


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
    width_step = 8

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
        _observe(inputs)
        output: Array = self._session.run(None, {"input": inputs})[0]
        return output


class TorchNetwork(Network):
    width_step = 128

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
        self._module.eval().to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._batcher = Batcher(self._start, _VALUES_A_BATCH, _BATCH_WAIT_SECONDS)

    def map(self, inputs: Iterable[Array]) -> Iterator[Array]:
        ahead, values = deque[tuple[Future[Array], int]](), 0
        for each in inputs:
            ahead.append((self._batcher.submit(each), each.size))
            values += each.size
            while values > _VALUES_A_BATCH:
                future, size = ahead.popleft()
                values -= size
                yield future.result()
        yield from (future.result() for future, _ in ahead)

    def _run(self, inputs: Array) -> Array:
        return self._batcher.submit(inputs).result()

    def _start(self, inputs: Array) -> Callable[[], Array]:
        import torch

        _observe(inputs)
        is_gpu, batch = self._device.type == "cuda", torch.from_numpy(inputs)
        try:
            with torch.inference_mode(), torch.autocast(self._device.type, torch.float16, enabled=is_gpu):
                # From and to pinned memory, copies do not hold this thread up.
                batch = (batch.pin_memory() if is_gpu else batch).to(self._device, non_blocking=True)
                output = self._module(batch).float().to("cpu", non_blocking=True)
        except torch.OutOfMemoryError:
            raise MemoryError("the GPU is out of memory") from None
        done = torch.cuda.current_stream().record_event() if is_gpu else None

        def wait() -> Array:
            if done:
                done.synchronize()
            return np.asarray(output.numpy())

        return wait
