"""Write a trained network in both of its forms."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from oakgall import models
from oakgall.files import write_atomically
from oakgall.training.recipe import Recipe


def export_model(recipe: Recipe, folder: Path) -> None:
    network = recipe.network.cpu().eval()
    # Half precision halves the download. The graph is made from the rounded weights, so that both forms agree.
    state = {
        name: (value.half() if value.ndim > 1 else value).contiguous() for name, value in network.state_dict().items()
    }
    network.load_state_dict(state)
    write_atomically(folder / models.WEIGHTS, safetensors.torch.save(state))
    write_atomically(folder / models.GRAPH, _graph(recipe))
    write_atomically(folder / models.CONFIG, recipe.config.model_dump_json(indent=1).encode() + b"\n")


def _graph(recipe: Recipe) -> bytes:
    shape = list(next(recipe.batches(np.random.default_rng(0)))[0].shape)
    axes = {}
    for axis, multiple in {0: 1, **recipe.free_axes}.items():
        shape[axis] = multiple * (2 + axis)
        size = torch.export.Dim(f"axis_{axis}")
        axes[axis] = size if multiple == 1 else multiple * size
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            recipe.network, (torch.zeros(shape),), input_names=["input"], dynamic_shapes=(axes,), verbose=False
        )
    assert program is not None
    model: Any = program.model_proto
    # The exporter records stack traces, with the paths of the machine that it ran on.
    for holder in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.initializer):
        del holder.metadata_props[:]
    return bytes(model.SerializeToString())
