"""`oakgall run`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from oakgall.cli import complain, flags


def run(
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Files, folders, or IIIF manifests by path or URL.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the results.")],
    stages: Annotated[str, typer.Option(envvar="OAKGALL_STAGES", help="Comma-separated; all by default.")] = "",
    formats: Annotated[
        str,
        typer.Option(
            "--format",
            envvar="OAKGALL_FORMAT",
            help="Comma-separated: json, page, alto, txt, hocr, tei, pdf, annotations, csv, "
            "binarized, enhanced, overlay.",
        ),
    ] = "json,page",
    layout_from: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="Keep the lines of STEM.xml (PAGE or ALTO) in this folder."),
    ] = None,
    text_from: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="Place the words of STEM.txt in this folder on the page."),
    ] = None,
    writers: Annotated[
        Path | None,
        typer.Option(
            exists=True, file_okay=False, help="Identify each hand among these: one subfolder for each writer."
        ),
    ] = None,
    engine: Annotated[
        list[str] | None, typer.Option(metavar="STAGE=NAME", help="Use another engine. Repeatable.")
    ] = None,
    model: Annotated[
        list[str] | None, typer.Option(metavar="STAGE=PATH", help="Use another model. Repeatable.")
    ] = None,
    option: flags.EngineOptions = None,
    jobs: flags.Jobs = None,
) -> None:
    """Read pages: their text, layout, date and writer."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from oakgall.batch import Batch
    from oakgall.cores import worker_threads
    from oakgall.library import Reader
    from oakgall.plan import dotted_options, names_in
    from oakgall.references import for_whole_pages, references_in, with_passages

    engines = [(f"{stage}.engine", name) for stage, name in flags.pairs("--engine", engine)]
    options = dotted_options([*flags.pairs("--option", option), *engines])
    wanted = names_in(formats) or ["json", "page"]
    needed = [name for name, flag in (("htr", text_from), ("writer", writers)) if flag and stages]
    models, threads = dict(flags.pairs("--model", model)), jobs or worker_threads()
    reader = Reader([*names_in(stages), *needed], with_passages(options) if writers else options, models, wanted)
    reader.load(has_layout=layout_from is not None)
    if writers:
        reader.references = references_in(
            writers, Reader(["writer"], for_whole_pages(options), models), threads, complain
        )
    batch = Batch(reader, inputs, output, wanted, layout_from, complain, text_from)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # Without a thread that refreshes the bar, the batch may fork.
    with Progress(
        *columns, console=Console(stderr=True), auto_refresh=False, transient=True, disable=not sys.stderr.isatty()
    ) as progress:
        for _ in progress.track(batch.run(threads), batch.page_count, description="Reading"):
            pass
    failures = f"; {batch.failures} failed" if batch.failures else ""
    print(
        f"Read {batch.pages_read} page{'s' * (batch.pages_read != 1)} into {str(output)!r}{failures}.", file=sys.stderr
    )
    raise typer.Exit(1 if batch.failures else 0)
