"""`oakgall train` and `oakgall eval`."""

import importlib.util
import json
import logging
import pkgutil
from pathlib import Path
from typing import Annotated

import typer

from oakgall.cli import flags
from oakgall.errors import BadInput, missing_extra

Data = Annotated[
    list[Path],
    typer.Argument(metavar="DATA...", help="Folders of images with their truth, or CSV files that list them."),
]
Root = Annotated[Path | None, typer.Option(help="Where the paths in a CSV start; by default its own folder.")]


def train(
    stage: flags.StageName,
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model's folder. A run that is there is resumed.")],
    start: Annotated[str | None, typer.Option("--from", help="The model to start from: default, or a folder.")] = None,
    minutes: Annotated[
        float, typer.Option(min=0, help="How long to train in all, earlier runs into -o included.")
    ] = 10,
    root: Root = None,
    jobs: Annotated[
        int | None, typer.Option(envvar="OAKGALL_JOBS", min=1, help="Cores to use; by default all.")
    ] = None,
) -> None:
    """Train a stage's model."""
    from oakgall import registry
    from oakgall.cores import worker_threads
    from oakgall.local import LocalStage
    from oakgall.models import Model
    from oakgall.training.corpus import find_samples

    chosen = registry.stage(stage)
    if chosen.recipe is None:
        raise BadInput(f"{stage} has no model to train")
    samples = find_samples(data, root)
    if not all(map(importlib.util.find_spec, ("torch", "onnxscript"))):
        raise missing_extra("training", "torch")
    import torch

    from oakgall.training import loop

    torch.set_num_threads(jobs or worker_threads())
    logging.getLogger("oakgall").setLevel(logging.INFO)
    recipe = pkgutil.resolve_name(chosen.recipe)
    located = start and LocalStage(chosen, chosen.default_engine, start).locate_model(chosen.default_engine)
    if recipe.borrows_from and not start:
        lender = registry.stage(recipe.borrows_from)
        located = LocalStage(lender, lender.default_engine, "default").locate_model(lender.default_engine)
    model = Model.open(Path(located), stage, recipe.borrows_from) if located else None
    progress = loop.train(stage, recipe, samples, output, model, minutes)
    before = "" if progress.start_error is None else f", from {progress.start_error:.2f}"
    print(f"Wrote {output}. Its {recipe.measure} on held-back data is {progress.best_error:.2f}{before}.")


def evaluate(
    stage: flags.StageName,
    data: Data,
    model: flags.Model = None,
    engine: Annotated[str | None, typer.Option(help="Score another engine.")] = None,
    option: flags.EngineOptions = None,
    split: Annotated[str, typer.Option(help="Only these splits of a CSV, comma-separated.")] = "",
    root: Root = None,
    jobs: flags.Jobs = None,
) -> None:
    """Score a stage against the truth, and print the scores as JSON."""
    from oakgall import registry
    from oakgall.cores import worker_threads
    from oakgall.plan import dotted_options, names_in
    from oakgall.training.corpus import find_samples
    from oakgall.training.evaluation import Bench

    chosen = registry.stage(stage)
    if chosen.evaluation is None:
        raise BadInput(
            f"{stage} has no score of its own; see its effect with: oakgall eval htr DATA --option htr.image=enhanced"
        )
    samples = [each for each in find_samples(data, root) if not split or each.split in names_in(split)]
    options = dotted_options([*flags.pairs("--option", option), *([(f"{stage}.engine", engine)] if engine else [])])
    scores = pkgutil.resolve_name(chosen.evaluation)(Bench(chosen, model, options, jobs or worker_threads()), samples)
    print(json.dumps({name: round(value, 2) for name, value in scores.items()}))
