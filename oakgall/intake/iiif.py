"""IIIF Presentation 2 and 3 manifests."""

import json
import re
from dataclasses import dataclass
from typing import Any

from oakgall.errors import BadInput, OakgallError, UnreadableFile
from oakgall.intake import limits
from oakgall.v1.page_pb2 import Page
from oakgall.web import Web

MOST_MANIFEST_BYTES = 50_000_000


@dataclass(frozen=True)
class Canvas:
    id: str
    width: float
    height: float
    # Best first: the image service at full size, then the manifest's own link, which is often a small copy.
    image_urls: tuple[str, ...]

    def download(self, web: Web) -> bytes:
        if not self.image_urls:
            raise UnreadableFile("the canvas has no image")
        for url in self.image_urls[:-1]:
            try:
                return web.get(url, limits.max_bytes())
            except OakgallError as error:
                # Only a refusal for good: after a passing fault, a smaller image would be a worse result in silence.
                if type(error) is not BadInput:
                    raise
        return web.get(self.image_urls[-1], limits.max_bytes())

    def mark(self, page: Page) -> None:
        page.extras["iiif"].update({"canvas": self.id, "width": self.width, "height": self.height})


def read_manifest(content: bytes) -> list[Canvas]:
    try:
        manifest = json.loads(content)
        if _type_of(manifest) != "Manifest":
            raise UnreadableFile(f"not a IIIF manifest: its type is {_type_of(manifest)[:40] or 'missing'}")
        canvases = manifest["sequences"][0]["canvases"] if "sequences" in manifest else manifest["items"]
        limits.check_pages(len(canvases))
        found = [_canvas(each) for each in canvases]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UnreadableFile(f"not a IIIF Presentation 2 or 3 manifest: {type(error).__name__}: {error}") from None
    if not found:
        raise UnreadableFile("the IIIF manifest has no canvases")
    return found


def _canvas(canvas: Any) -> Canvas:
    annotations = canvas.get("images") or [each for page in canvas.get("items", []) for each in page.get("items", [])]
    bodies = [_chosen(body) for each in annotations for body in _listed(each.get("resource") or each.get("body"))]
    image = next((body for body in bodies if _type_of(body) in ("Image", "")), None)
    urls = []
    for service in _listed(image and image.get("service")):
        about = json.dumps([service.get("@context"), service.get("profile"), _type_of(service)]).lower()
        if "image" in about or "level" in about:
            size = "max" if "image/3" in about or "imageservice3" in about else "full"
            quality = "native" if "image/1" in about or "image-api/1" in about else "default"
            urls.append(f"{_id_of(service).removesuffix('/info.json').rstrip('/')}/full/{size}/0/{quality}.jpg")
    urls += [_id_of(image)] if image and _id_of(image) else []
    return Canvas(_id_of(canvas), _size(canvas.get("width")), _size(canvas.get("height")), tuple(dict.fromkeys(urls)))


def _size(stated: Any) -> float:
    """0 for a size that is missing or makes no sense; the image's own is used then."""
    return float(stated) if re.fullmatch(r"\d{1,9}(\.\d+)?", str(stated)) else 0.0


def _chosen(body: Any) -> Any:
    """Of several images of one page, the default."""
    if _type_of(body) == "Choice":
        return _chosen(body.get("default") or _listed(body.get("items") or body.get("item"))[0])
    return _chosen(body.get("source") or body["full"]) if _type_of(body) == "SpecificResource" else body


def _listed(value: Any) -> list[Any]:
    values = value if isinstance(value, list) else [value] if value else []
    return [{"id": each} if isinstance(each, str) else each for each in values]


def _id_of(resource: Any) -> str:
    return str(resource.get("id") or resource.get("@id") or "").encode(errors="replace").decode()


def _type_of(resource: Any) -> str:
    return str(resource.get("type") or resource.get("@type") or "").rpartition(":")[2]
