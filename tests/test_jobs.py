"""Jobs on `oakgall serve`."""

import io
import json
import zipfile

import pypdfium2
import pytest
from PIL import Image
from standardwebhooks import Webhook

from tests.support.pages import assert_valid, book, cer, numbered
from tests.support.processes import ended, submitted, until

QUICK = {"stages": "enhancement"}


def images(*named):
    return [("image", each) for each in named]


def result_of(api, job_id, name="json"):
    ended(api, job_id)
    response = api.get(f"/v1/jobs/{job_id}/result", params={"format": name})
    assert response.status_code == 200, response.text
    return response.json()["pages"] if name == "json" else response.content


def widths(pages):
    return [page["width"] for page in pages]


def test_a_job_gives_its_pages_in_order_in_any_format(api, letter):
    two = book([Image.new("L", (30, 16), 240), Image.new("L", (31, 16), 240)])
    response = api.post("/v1/jobs", files=images(("a.jpg", letter.jpeg), ("b.tif", two), ("a.png", numbered(5))))
    assert (response.status_code, set(response.json())) == (202, {"id", "status"})
    job_id = response.json()["id"]
    assert ended(api, job_id)["progress"] == {"total": 4, "finished": 4, "failed": 0}
    pages = result_of(api, job_id)
    assert widths(pages) == [800, 30, 31, 21]
    assert cer(letter.text, pages[0]["text"]) < 5
    assert len(pypdfium2.PdfDocument(result_of(api, job_id, "pdf"))) == 4
    masks = zipfile.ZipFile(io.BytesIO(result_of(api, job_id, "binarized")))
    assert [Image.open(masks.open(name)).width for name in masks.namelist()] == [800, 30, 31, 21]
    archive = zipfile.ZipFile(io.BytesIO(result_of(api, job_id, "alto")))
    assert archive.namelist() == ["a.alto.xml", "b.0001.alto.xml", "b.0002.alto.xml", "a-4.alto.xml"]
    assert_valid(archive.read("a.alto.xml"))


def test_a_bad_page_fails_alone_and_keeps_its_place(api):
    job_id = submitted(
        api, params=QUICK, files=images(("a.png", numbered(1)), ("bad.png", b"oops"), ("c.png", numbered(3)))
    )
    job = ended(api, job_id)
    assert (job["status"], job["progress"]["failed"]) == ("finished", 1)
    assert [(each["page"], each["name"], "not an image" in each["detail"]) for each in job["errors"]] == [
        (2, "bad.png", True)
    ]
    assert widths(result_of(api, job_id)) == [17, 0, 19]
    assert zipfile.ZipFile(io.BytesIO(result_of(api, job_id, "page"))).namelist() == [
        "a.xml",
        "c.xml",
        "failed-pages.txt",
    ]


def test_the_callers_ids_and_metadata_come_back_unchanged(api):
    metadata = {"z": 2**63 + 1, "a": ["nul\0", "=1+1 <b>'ꝑ", 1.0, None]}
    fields = {"external_id": "007", "metadata": json.dumps(metadata)}
    fields["images"] = json.dumps([{"name": "b.png", "external_id": 12, "metadata": metadata}])
    job_id = submitted(api, params=QUICK, data=fields, files=images(("a.png", numbered(1)), ("b.png", numbered(2))))
    job = ended(api, job_id)
    assert (job["external_id"], json.dumps(job["metadata"])) == ("007", json.dumps(metadata))
    assert [(page["external_id"], page["metadata"]) for page in result_of(api, job_id)] == [
        (None, None),
        (12, metadata),
    ]


def test_layouts_go_with_the_images_of_their_name(api, letter):
    files = [
        *images(("a.png", numbered(1)), ("b.jpg", letter.jpeg)),
        ("layout", ("b.xml", letter.xml.replace(b'"r1l', b'"mine'))),
    ]
    pages = result_of(api, submitted(api, params={"stages": "htr"}, files=files))
    assert pages[1]["regions"][0]["lines"][0]["id"] == "mine1"


def test_urls_are_fetched_once_and_may_hold_several_pages(api, site):
    three = book([Image.new("L", (40 + page, 16)) for page in range(3)])
    urls = [site.serve("/book.tif", three), {"url": site.serve("/last.png", numbered(9)), "external_id": "x"}]
    pages = result_of(api, submitted(api, json={"images": urls, **QUICK}))
    assert (widths(pages), pages[3]["external_id"], pages[3]["name"]) == ([40, 41, 42, 25], "x", "last.png")
    assert len(site.requests_to("/book.tif")) == 1


def test_a_manifest_gives_annotations_on_its_canvases(api, site, letter):
    image = {"resource": {"@id": site.serve("/letter.jpg", letter.jpeg), "@type": "dctypes:Image"}}
    canvas = {"@id": f"{site.url}/canvas/1", "width": 8000, "height": "NaN", "images": [image]}
    manifest = site.serve(
        "/manifest", json.dumps({"@type": "sc:Manifest", "sequences": [{"canvases": [canvas]}]}).encode()
    )
    archive = zipfile.ZipFile(
        io.BytesIO(result_of(api, submitted(api, json={"manifest": manifest, "stages": ["htr"]}), "annotations"))
    )
    target, _, box = json.loads(archive.read("canvas-0001.annotations.json"))["items"][0]["target"].partition("#xywh=")
    assert target == canvas["@id"]
    assert 5000 < int(box.split(",")[2]) < 8000


def test_a_prefix_is_read_only_where_the_operator_allows(api, inbox, letter, tmp_path):
    folder = inbox / "register 1"
    folder.mkdir()
    for name, content in {
        "b#é.png": numbered(2),
        "a.jpg": letter.jpeg,
        "a.xml": letter.xml,
        "notes.txt": b"",
        ".c.png": b"",
    }.items():
        (folder / name).write_bytes(content)
    (tmp_path / "secret.png").write_bytes(numbered(7))
    (folder / "link.png").symlink_to(tmp_path / "secret.png")
    pages = result_of(api, submitted(api, json={"prefix": str(folder), **QUICK}))
    assert (widths(pages), bool(pages[0]["regions"])) == ([800, 18, 0], True)
    assert "leads out" in pages[2]["error"]
    for prefix in (tmp_path, f"{inbox}/../{tmp_path.name}", f"{inbox}-other"):
        assert api.post("/v1/jobs", json={"prefix": str(prefix)}).status_code == 403


def test_retry_reads_only_the_failed_pages(api, site):
    job_id = submitted(api, json={"images": [site.serve("/there.png", numbered(1)), f"{site.url}/later.png"], **QUICK})
    assert "404" in ended(api, job_id)["errors"][0]["detail"]
    site.serve("/later.png", numbered(2))
    assert api.post(f"/v1/jobs/{job_id}/retry").status_code == 202
    assert (widths(result_of(api, job_id)), len(site.requests_to("/there.png"))) == ([17, 18], 1)
    assert api.post(f"/v1/jobs/{job_id}/retry").status_code == 409


def test_an_idempotency_key_gives_the_first_job_again(api):
    request = {"params": QUICK, "headers": {"Idempotency-Key": "batch-1"}}
    first = submitted(api, files=images(("a.png", numbered(1))), **request)
    assert submitted(api, files=images(("a.png", numbered(1))), **request) == first
    assert api.post("/v1/jobs", files=images(("a.png", numbered(2))), **request).status_code == 409


def test_a_webhook_is_signed_and_sent_again_until_it_is_taken(api, site):
    statuses, secret = iter([500, 204]), "a secret of some length"
    url = site.serve("/hook", lambda _: (next(statuses), {}, b""))
    fields = {"webhook": json.dumps({"url": url, "secret": secret}), "external_id": "mine"}
    job_id = submitted(api, params=QUICK, data=fields, files=images(("a.png", numbered(1))))
    until(lambda: api.get(f"/v1/jobs/{job_id}").json()["webhook_status"] == "delivered")
    first, second = site.requests_to("/hook")
    event = Webhook(secret.encode()).verify(second.body, dict(second.headers))
    assert (event["type"], event["data"]["id"], event["data"]["external_id"]) == ("job.finished", job_id, "mine")
    assert first.headers["webhook-id"] == second.headers["webhook-id"]
    assert secret not in api.get(f"/v1/jobs/{job_id}").text


def test_a_deleted_job_leaves_nothing(served, api):
    job_id = submitted(api, params=QUICK, content=numbered(1))
    files = served.env["OAKGALL_DATA"] / "blobs" / "jobs" / job_id
    assert files.exists()
    assert job_id == api.get("/v1/jobs?limit=1").json()["jobs"][0]["id"]
    assert api.delete(f"/v1/jobs/{job_id}").status_code == 204
    assert api.get(f"/v1/jobs/{job_id}").status_code == 404
    until(lambda: not files.exists())


def test_plain_fields_cannot_fill_the_memory(api):
    response = api.post("/v1/jobs", files=[("layout", (None, "x" * 20_000_000))] * 3)
    assert (response.status_code, "plain fields" in response.text) == (413, True)


def test_a_thousand_uploads_make_one_job(api):
    job_id = submitted(api, params=QUICK, files=images(*((f"{page}.png", numbered(0)) for page in range(1100))))
    assert api.post(f"/v1/jobs/{job_id}/cancel").json()["status"] == "cancelled"
    pages = result_of(api, job_id)
    assert (len(pages), pages[-1]["name"], pages[-1]["error"]) == (1100, "1099.png", "the job was cancelled")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "no pages"),
        ({"images": ["file:///tmp/a.png"]}, "http"),
        ({"images": ["http://localhost:1/a.png"]}, "private address"),
        ({"images": ["SITE/a.png"], "webhook": {"url": "http://127.0.0.1:1/", "secret": "s" * 16}}, "private address"),
        ({"manifest": "http://127.0.0.1:1/"}, "private address"),
        ({"images": ["SITE/a.png"], "stages": ["ocr"]}, "unknown stage"),
        ({"images": ["SITE/a.png"], "options": {"htr": {"decoder": "fast"}}}, "htr.decoder"),
        ({"images": [{"name": "a.png"}]}, "uploaded image"),
        ({"images": ["SITE/a.png"], "metadata": "x" * 70_000}, "64 kB"),
        ({"images": ["SITE/a.png"], "metadata": json.loads("[" * 255 + "]" * 255)}, "32 levels"),
        ({"pages": []}, "pages: Extra"),
    ],
)
def test_what_would_fail_every_page_is_refused_at_once(api, site, body, cause):
    response = api.post("/v1/jobs", json=json.loads(json.dumps(body).replace("SITE", site.url)))
    assert (response.status_code, cause in response.json()["detail"]) == (400, True), response.text
