"""The training loop of every stage: timed, resumable, and never worse on held-back data than where it started."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from pydantic import BaseModel
from torch import Tensor

from oakgall import models
from oakgall.backends import device_name
from oakgall.daemon import stop_request
from oakgall.errors import BadInput
from oakgall.files import write_atomically
from oakgall.models import Model, ModelConfig
from oakgall.training.corpus import Sample, assign_splits
from oakgall.training.export import export_model
from oakgall.training.optimizer import Optimizer
from oakgall.training.recipe import Recipe, mixed_precision

_CHECKS_A_RUN = 6
_MOST_SECONDS_BETWEEN_CHECKS = 420
# The warm-up ends with whichever comes first, since a short run on a slow machine has few steps in all.
_WARM_UP_STEPS, _WARM_UP_SHARE = 100, 0.1
# Fine-tuning on a few pages forgets at the full rate; a run this long has time to recover from it.
_MINUTES_FOR_FULL_RATE = 60
_GENTLE_RATE, _SHARE_OF_START = 2e-4, 0.6

log = logging.getLogger(__name__)


class Progress(BaseModel):
    config: ModelConfig
    seconds: float = 0
    steps: int = 0
    # Of the weights that are kept.
    best_error: float | None = None
    start_error: float | None = None


def train(
    stage: str, recipe_class: type[Recipe], samples: Sequence[Sample], folder: Path, start: Model | None, minutes: float
) -> Progress:
    """Train until `minutes` have been spent in all, counting earlier runs into the same folder, and write the model.

    Ctrl-C or SIGTERM ends the run early with a usable model and a checkpoint.
    """
    resumed, tensors = _read_checkpoint(folder)
    if resumed and resumed.config.stage != stage:
        raise BadInput(f"{folder} holds a run for {resumed.config.stage}; choose another folder")
    tuned = start if start and start.config.stage == stage else None
    recipe = recipe_class(assign_splits(samples), resumed.config if resumed else start.config if start else None)
    if start and not resumed:
        tensors = _prefixed("network", safetensors.torch.load_file(start.folder / models.WEIGHTS))
    run = _Run(recipe, folder, resumed or Progress(config=recipe.config), tensors)
    if not recipe.learning_rate:
        recipe.solve(tuned)
        run.progress.best_error = None
    elif tuned and not resumed:
        run.progress.start_error = run.check()
    peak, start_error = recipe.learning_rate, run.progress.start_error
    change = "thorough" if start_error is None else recipe.change_needed(start_error)
    if tuned and change == "little":
        run.go_gently(safetensors.torch.load_file(tuned.folder / models.WEIGHTS), tensors)
        peak = _GENTLE_RATE
    elif change == "some":
        peak *= min(1, max(0.15, minutes / _MINUTES_FOR_FULL_RATE))
    run.train(60 * minutes * bool(peak), peak)
    recipe.network.load_state_dict(run.best)
    recipe.network.eval()
    recipe.finish(folder, tuned)
    export_model(recipe, folder)
    write_atomically(folder / models.CARD, _card(recipe, samples, start, run.progress).encode())
    return run.progress


class _Run:
    def __init__(self, recipe: Recipe, folder: Path, progress: Progress, tensors: dict[str, Tensor]) -> None:
        self.recipe, self.folder, self.progress = recipe, folder, progress
        self.device = torch.device(device_name())
        recipe.network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimizer = Optimizer(recipe.network)
        # The starting weights, in a gentle run.
        self.anchor: dict[str, Tensor] = {}
        self.best = _unprefixed("best", tensors)
        _load_growing(recipe.network, _unprefixed("network", tensors))
        if progress.config.network == recipe.config.network:
            self.optimizer.restore(_unprefixed("optimizer", tensors))
        else:
            progress.best_error, self.best = None, {}
        progress.config = recipe.config
        folder.mkdir(parents=True, exist_ok=True)

    def go_gently(self, start: dict[str, Tensor], tensors: dict[str, Tensor]) -> None:
        self.optimizer, self.anchor = Optimizer(self.recipe.network, is_gentle=True), start
        self.optimizer.restore(_unprefixed("optimizer", tensors) if self.best else {})

    def train(self, seconds: float, peak: float) -> None:
        progress = self.progress
        batches = self.recipe.batches(np.random.default_rng(progress.steps))
        between_checks = min(seconds / _CHECKS_A_RUN, _MOST_SECONDS_BETWEEN_CHECKS)
        began, checked, losses = time.monotonic() - progress.seconds, progress.seconds, []
        with stop_request() as stop:
            while progress.seconds < seconds and not stop.is_set():
                # Constant for the first third, then falling to nothing.
                spent = progress.seconds / seconds
                warmth = max((progress.steps + 1) / _WARM_UP_STEPS, spent / _WARM_UP_SHARE)
                rate = peak * min(warmth, 1, 1.5 * (1 - spent))
                losses.append(self.step(*next(batches), rate=rate))
                progress.steps += 1
                progress.seconds = time.monotonic() - began
                if progress.seconds - checked >= between_checks and progress.seconds < seconds - between_checks / 4:
                    self.check(losses)
                    checked, losses = progress.seconds, []
            # Weights that the falling rate has let settle are better than earlier ones that were lucky.
            self.check(losses, self.recipe.noise if losses and progress.seconds >= seconds else 0)

    def step(self, *batch: np.ndarray, rate: float) -> float:
        inputs, *targets = (torch.from_numpy(array).to(self.device) for array in batch)
        # Batch norm's statistics of one page would replace those of thousands.
        self.recipe.network.train(not self.anchor)
        with mixed_precision(self.device):
            output = self.recipe.network(inputs)
        loss = self.recipe.loss(output.float(), *targets)
        loss.backward()  # type: ignore[no-untyped-call]
        self.optimizer.step(rate)
        return loss.item()

    def check(self, losses: Sequence[float] = (), allowance: float = 0) -> float:
        """Validate, keep the weights if they are the best so far but for the allowance, and write a checkpoint."""
        progress, network = self.progress, self.recipe.network
        network.eval()
        trained = {name: value.clone() for name, value in network.state_dict().items()}
        # Part of the way back to the start, a model keeps most of what a page taught it, and regains what it forgot.
        _load_growing(network, self.anchor, share=_SHARE_OF_START)
        error = self.recipe.validate(self.recipe.predict)
        is_no_loss = progress.start_error is None or error <= progress.start_error
        if progress.best_error is None or (error < progress.best_error + allowance and is_no_loss):
            progress.best_error = error
            self.best = {name: value.clone() for name, value in network.state_dict().items()}
        network.load_state_dict(trained)
        loss = f"loss {np.mean(losses):.3f}, " if losses else ""
        log.info(
            "%.1f min, step %d: %s%s %.2f (best %.2f)",
            *(progress.seconds / 60, progress.steps, loss, self.recipe.measure, error, progress.best_error),
        )
        tensors = _prefixed("network", network.state_dict()) | _prefixed("best", self.best)
        tensors |= _prefixed("optimizer", self.optimizer.state())
        content = safetensors.torch.save(tensors, {"progress": progress.model_dump_json()})
        write_atomically(self.folder / models.CHECKPOINT, content)
        return error


def _read_checkpoint(folder: Path) -> tuple[Progress | None, dict[str, Tensor]]:
    path = folder / models.CHECKPOINT
    if not path.exists():
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise BadInput(f"{folder} is not empty and holds no run to resume; choose another folder")
        return None, {}
    with safetensors.safe_open(path, "pt") as file:
        return Progress.model_validate_json(file.metadata()["progress"]), safetensors.torch.load_file(path)


def _load_growing(network: torch.nn.Module, weights: dict[str, Tensor], share: float = 1.0) -> None:
    """Move that share of the way to the weights. Rows that an output layer has gained, as for new letters, stay."""
    own = network.state_dict()
    for name in own.keys() & weights.keys():
        part = own[name][tuple(slice(size) for size in weights[name].shape)]
        part.copy_(share * weights[name].to(part) + (1 - share) * part)


def _prefixed(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}/{name}": value.detach().cpu().contiguous() for name, value in tensors.items()}


def _unprefixed(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(f"{prefix}/"): value for name, value in tensors.items() if name.startswith(f"{prefix}/")}


def _card(recipe: Recipe, samples: Sequence[Sample], start: Model | None, progress: Progress) -> str:
    origin = f"from `{start.version()}`, whose licence and credits apply to it too" if start else "from scratch"
    before = "" if progress.start_error is None else f" It was {progress.start_error:.2f} at the start."
    return (
        f"# A model for {recipe.config.stage}\n\n"
        f"Trained by `oakgall train {recipe.config.stage}` {origin}: "
        f"{len(samples)} pages, {progress.seconds / 60:.1f} minutes, {progress.steps} steps.\n\n"
        f"On held-back data its {recipe.measure} is {progress.best_error:.2f}.{before}\n\n"
        "Before you share it, add the data's source, credit and licence, and where the model fails.\n"
    )
