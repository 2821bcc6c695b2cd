"""The synchronous routes of `oakgall serve`."""

import io
import json
import re
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from oakgall.formats.catalogue import FORMATS
from oakgall.formats.jsondata import to_data
from tests.support.pages import Letter, book, cer, numbered, without_times
from tests.support.processes import cli, client_of, metric

STAGES = ["enhancement", "binarization", "layout", "htr", "dating", "writer"]


def stages_of(response):
    assert response.status_code == 200, response.text
    return [step["stage"] for step in response.json()["pages"][0]["provenance"]]


def test_the_gateway_gives_what_the_library_gives(api, letter, result):
    # curl --data-binary sends this type.
    response = api.post(
        "/v1/analyze", content=letter.jpeg, headers={"Content-Type": "application/x-www-form-urlencoded"}
    )
    assert stages_of(response) == STAGES
    assert without_times(response.json()["pages"][0]) == without_times(to_data(result.page))


@pytest.mark.parametrize("name", ["binarized", "enhanced"])
def test_images_cross_grpc_unchanged(api, letter, result, name):
    response = api.post(f"/v1/analyze?format={name}&stages=layout", content=letter.jpeg)
    image = Image.open(io.BytesIO(response.content))
    assert np.array_equal(np.asarray(image.convert("L" if name == "binarized" else "RGB")), result.images[name].pixels)


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_has_its_type_and_name(api, name):
    response = api.post(f"/v1/layout?format={name}", files={"image": ("folio 1é.png", numbered(0))})
    assert response.headers["Content-Type"].startswith(FORMATS[name].media_type)
    assert response.headers["Content-Disposition"].endswith(f"folio%201%C3%A9{FORMATS[name].suffix}")


def test_one_stage_brings_what_it_needs(api):
    assert stages_of(api.post("/v1/htr", content=numbered(0))) == ["layout", "htr"]
    assert stages_of(api.post("/v1/binarization", content=numbered(0))) == ["binarization"]


def test_a_supplied_layout_keeps_its_ids_and_skips_the_stage(api, letter):
    layout = letter.xml.replace(b'"r1l', b'"mine_').replace(b"ounces", b"WRONG")
    response = api.post("/v1/htr", files={"image": letter.jpeg, "layout": layout})
    page = response.json()["pages"][0]
    assert stages_of(response) == ["htr"]
    assert page["regions"][0]["lines"][0]["id"] == "mine_1"
    assert "WRONG" not in page["text"]
    assert cer(letter.text, page["text"]) < 5


def test_options_come_from_the_form_and_the_query(api):
    options = json.dumps({"binarization": {"engine": "sauvola", "window": 31, "k": 0.5}})
    response = api.post("/v1/binarization?binarization.k=0.3", files={"image": numbered(0)}, data={"options": options})
    step = response.json()["pages"][0]["provenance"][0]
    assert (step["engine"], step["options"]) == ("sauvola", {"k": "0.3", "window": "31"})


def test_several_pages_are_one_json_or_a_zip(api, letter):
    other = Letter(first_word=44)
    pages = api.post("/v1/htr", content=book([letter.image, other.image])).json()["pages"]
    assert [cer(truth.text, page["text"]) < 5 for truth, page in zip([letter, other], pages, strict=True)] == [
        True,
        True,
    ]
    files = {"image": ("../../b.tif", book([Image.new("L", (20, 20))] * 2))}
    archive = zipfile.ZipFile(io.BytesIO(api.post("/v1/layout?format=page", files=files).content))
    assert archive.namelist() == ["b.0001.xml", "b.0002.xml"]


@pytest.mark.parametrize(
    ("path", "sent", "status", "cause"),
    [
        ("analyze", {"content": b""}, 422, "empty"),
        ("analyze", {"content": b"<html>404</html>"}, 422, "not an image"),
        ("analyze", {"content": Letter().jpeg[:5000]}, 422, "cut off"),
        ("analyze", {"content": book([Image.new("L", (4, 4))] * 101)}, 413, "/v1/jobs"),
        ("analyze?stages=ocr", {}, 400, "unknown stage 'ocr'"),
        ("ocr", {}, 400, "unknown stage 'ocr'"),
        ("analyze?format=doc", {}, 400, "unknown format 'doc'"),
        ("analyze?stage=htr", {}, 400, "unknown option 'stage'"),
        ("htr?htr.engine=magic", {}, 400, "unknown htr engine 'magic'"),
        ("htr?htr.speed=9", {}, 400, "'speed'"),
        ("htr?htr.decoder=fast", {}, 400, "htr.decoder"),
        ("htr?htr.language=klingon", {}, 400, "'klingon'"),
        ("htr?htr.model=../models/default", {}, 400, "unknown model"),
        ("htr", {"files": {"picture": b"x"}}, 400, "unknown part 'picture'"),
        ("htr", {"files": {"layout": b"x"}}, 400, "no `image`"),
        ("htr", {"files": {"image": numbered(0), "layout": b"<a"}}, 422, "not well-formed"),
        ("htr", {"files": {"image": numbered(0), "options": b"{"}}, 400, "not valid JSON"),
        ("htr", {"files": {"image": numbered(0), "options": b'{"htr": 1}'}}, 400, "options.htr"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_a_problem_that_names_its_cause(api, path, sent, status, cause):
    response = api.post(f"/v1/{path}", **(sent or {"content": numbered(0)}))
    assert (response.status_code, response.headers["Content-Type"]) == (status, "application/problem+json")
    assert cause in response.json()["detail"]


def test_engines_are_the_same_as_on_the_command_line(api):
    listed = api.get("/v1/engines").json()
    assert listed == json.loads(cli("engines", "--json").stdout)
    sauvola = next(each for each in listed["stages"][1]["engines"] if each["name"] == "sauvola")
    assert [(each["name"], each["type"]) for each in sauvola["options"]] == [("window", "integer"), ("k", "number")]


def test_the_docs_need_no_other_server(api):
    links = re.findall(r'(?:src|href)="([^"]+)"', api.get("/docs").text)
    assert [api.get(link).status_code for link in links if not link.startswith("data:")] == [200, 200, 200]
    assert not any("//" in link for link in links)


def test_metrics_add_up_over_gunicorns_processes(served):
    def count():
        return metric(f"{served.url}/metrics", "oakgall_http_requests_total", route="/v1/engines", status="200")

    before = count()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: client_of(served.url).get("/v1/engines"), range(24)))
    assert {count() - before for _ in range(6)} == {24}


def test_the_request_id_crosses_grpc_and_logs_hold_no_text(served, letter):
    response = served.client.post("/v1/htr", content=letter.jpeg, headers={"X-Request-ID": "trace-me"})
    assert response.headers["X-Request-ID"] == "trace-me"
    log = served.log.read_text()
    entries = [json.loads(line) for line in log.splitlines()]
    assert {each["component"] for each in entries if each["request_id"] == "trace-me"} == {"gateway", "layout", "htr"}
    assert "ounces" in response.text
    assert "ounces" not in log


@pytest.mark.parametrize("headers", [{"Host": "evil.example"}, {"Origin": "http://evil.example"}, {"Origin": "null"}])
def test_without_keys_a_web_page_cannot_use_the_gateway(api, headers):
    assert api.get("/v1/jobs", headers=headers).status_code == 403
    assert api.post("/v1/layout", content=numbered(0), headers=headers).status_code == 403
    assert api.get("/healthz", headers=headers).status_code == 200


def test_its_own_origin_is_allowed(served):
    assert served.client.get("/v1/jobs", headers={"Origin": served.url}).status_code == 200
