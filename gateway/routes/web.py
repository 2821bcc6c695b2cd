"""The web page. It is plain files, and uses nothing but the public API."""

from pathlib import Path

from flask import Blueprint, Response

routes = Blueprint("web", __name__, static_folder=Path(__file__).parents[1] / "web", static_url_path="/web")


@routes.get("/")
def home() -> Response:
    return routes.send_static_file("index.html")
