"""Synthetic pages with known text, and checks on results."""

import io
import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from lxml import etree
from PIL import Image

from oakgall import geometry
from oakgall.formats.pagexml import write_page_xml
from oakgall.page import lines_of
from oakgall.scoring import error_rates
from oakgall.synth import SAMPLE_TEXT, Style, render_page
from tests.support.processes import ROOT


def shared(*parts):
    """A path in the measuring data, which is not part of the repository."""
    path = Path(os.environ.get("OAKGALL_SHARED_DATA", ROOT.parent / "shared" / "data"), *parts)
    if not path.exists():
        pytest.skip(f"{path} is missing; OAKGALL_SHARED_DATA names the folder of the measuring data")
    return path


class Letter:
    def __init__(self, first_word=0, words=44, seed=0, **style):
        style = Style(**{"size": (800, 640), "x_height": 14, **style})
        chosen = SAMPLE_TEXT.split()[first_word : first_word + words]
        self.pixels, self.truth = render_page(iter(chosen), style, np.random.default_rng(seed))
        self.image, self.text = Image.fromarray(self.pixels), self.truth.text
        self.jpeg, self.xml = encoded(self.image, "JPEG", quality=92), write_page_xml(self.truth)


def encoded(image, kind="PNG", **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def book(images, kind="TIFF", **options):
    return encoded(images[0].copy(), kind, save_all=True, append_images=[each.copy() for each in images[1:]], **options)


def numbered(number):
    """A tiny page that can be told from any other by its width."""
    return encoded(Image.new("L", (16 + number, 16), 240))


def baselines(page):
    return [geometry.to_array(line.baseline) for line in lines_of(page)]


def cer(truth, reading):
    return error_rates([(truth, reading)])["cer"]


def without_times(page):
    return {**page, "name": "", "provenance": [{**step, "milliseconds": 0} for step in page["provenance"]]}


@cache
def _schema(name):
    class Offline(etree.Resolver):
        def resolve(self, url, _, context):
            return self.resolve_filename(str(shared("schemas", "xlink.xsd")), context) if "xlink" in url else None

    parser = etree.XMLParser(no_network=True)
    parser.resolvers.add(Offline())
    return etree.XMLSchema(etree.parse(shared("schemas", name), parser))


def assert_valid(content):
    root = etree.fromstring(content)
    edition = etree.QName(root).namespace.rpartition("/")[2]
    _schema("alto-4-4.xsd" if "alto" in root.tag else f"pagecontent-{edition}.xsd").assertValid(root)
    return root
