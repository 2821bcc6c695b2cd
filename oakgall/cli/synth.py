"""`oakgall synth`."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from oakgall.errors import BadInput
from oakgall.files import read_text

_PRINTED_SHARE = 0.2


def synth(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write images and their truth into.")],
    texts: Annotated[list[Path] | None, typer.Argument(help="UTF-8 text files. Without any, one sample page.")] = None,
    fonts: Annotated[list[Path] | None, typer.Option(help="A font, or a folder of them. Repeatable.")] = None,
    print_fonts: Annotated[
        list[Path] | None, typer.Option(help="The same for print and typescript; --fonts then stands for handwriting.")
    ] = None,
    kind: Literal["page", "form", "table", "register", "line"] = "page",
    pages: Annotated[int, typer.Option("--pages", "--count", min=1, help="How many images to render.")] = 10,
    seed: int = 0,
) -> None:
    """Render worn pages or lines with their truth, from any text and fonts."""
    import numpy as np
    from PIL import Image

    from oakgall.formats.pagexml import write_page_xml
    from oakgall.outputs import OutputFolder
    from oakgall.page import HANDWRITTEN, PRINTED, lines_of
    from oakgall.synth import Style, render_page, sample_page
    from oakgall.synth.lines import render_line
    from oakgall.synth.pages import passage, render_form
    from oakgall.synth.registers import render_register, render_table

    hands, types = _fonts_in(fonts, "--fonts"), _fonts_in(print_fonts, "--print-fonts")
    books = [read_text(path).split() for path in texts or []]
    if not all(books) or (kind != "page" and not books):
        raise BadInput("one of the text files holds no words" if books else f"--kind {kind} needs a text file")
    render = {"page": render_page, "form": render_form, "table": render_table, "register": render_register}
    folder, random = OutputFolder(output), np.random.default_rng(seed)
    series = f"{'synthetic' if kind == 'page' else kind}-{seed}"
    listing = ["image,manuscript,group,production"]
    for number in range(pages if books else 1):
        stem, style = f"{series}-{number:05}" if books else "sample", Style.drawn(hands, types, random)
        if types and kind in ("page", "line") and random.random() < _PRINTED_SHARE:
            style = replace(style, font=style.print_font, slant=0, unsteadiness=0)
        words = passage(books[number % len(books)], random) if books else iter(())
        if kind == "line":
            if not (rendered := render_line(words, style, random)):
                continue
            pixels, truth = rendered[0], {f"{stem}.gt.txt": f"{rendered[1]}\n".encode()}
            production = "" if not types else PRINTED if style.is_printed else HANDWRITTEN
            listing.append(f"{stem}.jpg,{series},{kind},{production}")
        else:
            pixels, page = render[kind](words, style, random) if books else sample_page()
            page.name = f"{stem}.jpg"
            for line in lines_of(page):
                line.ClearField("words")
            truth = {f"{stem}.xml": write_page_xml(page)}
        Image.fromarray(pixels).save(encoded := io.BytesIO(), "JPEG", quality=85)
        folder.write({f"{stem}.jpg": encoded.getvalue(), **truth})
    if kind == "line":
        if len(listing) == 1:
            raise BadInput("the fonts have no letters for this text")
        folder.write({f"{series}.csv": "\n".join([*listing, ""]).encode()})


def _fonts_in(places: list[Path] | None, flag: str) -> list[Path]:
    from oakgall.synth.pen import FONT_SUFFIXES

    files = [path for each in places or [] for path in (sorted(each.rglob("*")) if each.is_dir() else [each])]
    fonts = [path for path in files if path.suffix.lower() in FONT_SUFFIXES]
    if places and not fonts:
        raise BadInput(f"{flag} holds no file ending in {', '.join(FONT_SUFFIXES)}")
    return fonts
