"""Write a trained network in both of its forms."""

import itertools
import logging
import tempfile
import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import safetensors.torch
import torch
from onnxruntime.quantization import QuantType, quantize_static

from oakgall import models
from oakgall.backends import OnnxNetwork
from oakgall.files import write_atomically
from oakgall.networks.unet import UNet
from oakgall.training.recipe import Recipe

_CALIBRATION_BATCHES = 16

log = logging.getLogger(__name__)


def export_model(recipe: Recipe, folder: Path) -> None:
    network = recipe.network.cpu().eval()
    # Half precision halves the download. The graph is made from the rounded weights, so that both forms agree.
    state = {
        name: (value.half() if value.ndim > 1 else value).contiguous() for name, value in network.state_dict().items()
    }
    network.load_state_dict(state)
    write_atomically(folder / models.WEIGHTS, safetensors.torch.save(state))
    graph = _graph(recipe)
    write_atomically(folder / models.GRAPH, _in_int8_if_as_good(recipe, graph) if recipe.tries_int8 else graph)
    write_atomically(folder / models.CONFIG, recipe.config.model_dump_json(indent=1).encode() + b"\n")


def _graph(recipe: Recipe) -> bytes:
    shape = list(next(recipe.batches(np.random.default_rng(0)))[0].shape)
    axes = {}
    for axis, multiple in {0: 1, **recipe.free_axes}.items():
        shape[axis] = multiple * (2 + axis)
        size = torch.export.Dim(f"axis_{axis}")
        axes[axis] = size if multiple == 1 else multiple * size
    network = recipe.network.reshaped_for_int8() if isinstance(recipe.network, UNet) else recipe.network
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network, (torch.zeros(shape),), input_names=["input"], dynamic_shapes=(axes,), verbose=False
        )
    assert program is not None
    model: Any = program.model_proto
    # The exporter records stack traces, with the paths of the machine that it ran on.
    for holder in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.initializer):
        del holder.metadata_props[:]
    return bytes(model.SerializeToString())


def _in_int8_if_as_good(recipe: Recipe, graph: bytes) -> bytes:
    """Eight-bit arithmetic is up to three times as fast on a CPU. It is kept only if validation shows no real loss."""
    batches = itertools.islice(recipe.batches(np.random.default_rng(0)), _CALIBRATION_BATCHES)
    examples = ({"input": batch[0][:4]} for batch in batches)
    # The quantizer gives advice on the root logger that does not apply to a graph which is already optimised.
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as name:
            source, target = Path(name, "float.onnx"), Path(name, "int8.onnx")
            source.write_bytes(graph)
            quantize_static(
                source,
                target,
                SimpleNamespace(get_next=lambda: next(examples, None)),
                per_channel=True,
                # Weights of seven bits: with eight, sums overflow on processors that lack VNNI.
                reduce_range=True,
                activation_type=QuantType.QUInt8,
                weight_type=QuantType.QInt8,
                extra_options={"CalibMovingAverage": True},
            )
            quantized = target.read_bytes()
    finally:
        logging.disable(logging.NOTSET)
    exact, coarse = (recipe.validate(OnnxNetwork(each)) for each in (graph, quantized))
    log.info("%s: %.2f in float32, %.2f in int8", recipe.measure, exact, coarse)
    return quantized if coarse <= exact + recipe.most_lost_to_int8 else graph
