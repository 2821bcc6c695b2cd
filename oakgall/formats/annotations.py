"""A IIIF Presentation 3 annotation page, with one annotation for each line."""

from urllib.parse import quote

from oakgall.formats.jsondata import to_data, to_json
from oakgall.formats.markup import box_of, outline_of
from oakgall.page import lines_of
from oakgall.v1.page_pb2 import Page

# IIIF ids must be HTTP addresses. A page that came from no manifest has none, so it gets one that can never resolve.
_NO_CANVAS = "https://oakgall.invalid/canvas/"


def write_annotations(page: Page) -> bytes:
    """Targets are in the canvas's coordinates, which need not be the image's."""
    canvas = to_data(page.extras["iiif"]) if "iiif" in page.extras else {}
    target = canvas.get("canvas") or _NO_CANVAS + quote(page.name or "page", safe="")
    scale = ((canvas.get("width") or page.width) / page.width, (canvas.get("height") or page.height) / page.height)
    own = f"{target.partition('#')[0].rstrip('/')}/oakgall-text"
    items = [
        {
            "id": f"{own}/{quote(line.id, safe='')}",
            "type": "Annotation",
            "motivation": "supplementing",
            "textGranularity": "line",
            "body": {"type": "TextualBody", "format": "text/plain", "value": line.text},
            "target": f"{target}#xywh={','.join(map(str, box_of((outline_of(line, page) * scale).astype(int))))}",
        }
        for line in lines_of(page)
        if line.text
    ]
    contexts = [
        "http://iiif.io/api/extension/text-granularity/context.json",
        "http://iiif.io/api/presentation/3/context.json",
    ]
    return to_json({"@context": contexts, "id": own, "type": "AnnotationPage", "items": items}) + b"\n"
