"""`oakgall synth`."""

import io
from pathlib import Path
from typing import Annotated

import typer

from oakgall.errors import BadInput
from oakgall.files import read_text


def synth(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write images and PAGE files into.")],
    texts: Annotated[list[Path] | None, typer.Argument(help="UTF-8 text files. Without any, one sample page.")] = None,
    fonts: Annotated[list[Path] | None, typer.Option(help="A font, or a folder of them. Repeatable.")] = None,
    pages: Annotated[int, typer.Option(min=1, help="How many pages to render.")] = 10,
    seed: int = 0,
) -> None:
    """Render worn pages with their truth, from any text and fonts."""
    import numpy as np
    from PIL import Image

    from oakgall import synth as rendering
    from oakgall.formats.pagexml import write_page_xml
    from oakgall.outputs import OutputFolder

    faces = [path for each in fonts or [] for path in (sorted(each.rglob("*")) if each.is_dir() else [each])]
    faces = [path for path in faces if path.suffix.lower() in rendering.FONT_SUFFIXES]
    if fonts and not faces:
        raise BadInput(f"--fonts holds no file ending in {', '.join(rendering.FONT_SUFFIXES)}")
    books = [read_text(path).split() for path in texts or []]
    if not all(books):
        raise BadInput("one of the text files holds no words")
    folder, random = OutputFolder(output), np.random.default_rng(seed)
    for number in range(pages if books else 1):
        if books:
            words = rendering.passage(books[number % len(books)], random)
            pixels, page = rendering.render_page(words, rendering.Style.drawn(faces, random), random)
        else:
            pixels, page = rendering.sample_page()
        stem = f"synthetic-{seed}-{number:05}" if books else "sample"
        page.name = f"{stem}.jpg"
        Image.fromarray(pixels).save(encoded := io.BytesIO(), "JPEG", quality=85)
        folder.write({page.name: encoded.getvalue(), f"{stem}.xml": write_page_xml(page)})
