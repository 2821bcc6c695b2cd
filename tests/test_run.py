"""`oakgall run`."""

import json
import os
import re
import sys

import psutil
import pytest
from PIL import Image

from oakgall import Reader
from oakgall.batch import Batch
from oakgall.formats.catalogue import FORMATS
from oakgall.formats.jsondata import to_data
from tests.support.pages import book, cer, numbered, shared, without_times
from tests.support.processes import OAKGALL, Process, cli, until


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def listing(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file())


def pages_in(path):
    return json.loads(path.read_text(encoding="utf-8"))["pages"]


def run(inputs, output, formats=("json",), layouts=None):
    """In this process, with one quick stage. Returns what it reported."""
    messages = []
    list(
        Batch(
            Reader(["enhancement"], formats=formats), list(map(str, inputs)), output, formats, layouts, messages.append
        ).run(2)
    )
    return "\n".join(messages)


def test_all_stages_and_formats_and_a_bad_file_that_stops_nothing(tmp_path, letter, result):
    scans = put(
        tmp_path / "in",
        {"a bad.jpg": letter.jpeg[:3000], "été № 1.JPG": letter.jpeg, "._junk.jpg": b"?", "notes.txt": b""},
    )
    done = cli("run", scans, "-o", tmp_path / "out", "--format", ",".join(FORMATS), fails=True)
    assert re.search(r"a bad\.jpg: .*cut off", done.stderr)
    assert listing(tmp_path / "out") == sorted(f"été № 1{form.suffix}" for form in FORMATS.values())
    assert without_times(pages_in(tmp_path / "out" / "été № 1.json")[0]) == without_times(to_data(result.page))


def test_layout_from_keeps_the_lines_and_replaces_their_text(tmp_path, letter):
    scans = put(
        tmp_path, {"a.jpg": letter.jpeg, "b.jpg": letter.jpeg, "a.xml": letter.xml.replace(b"ounces", b"WRONG")}
    )
    done = cli("run", scans, "-o", tmp_path / "out", "--layout-from", scans, "--stages", "htr", "--jobs", 1, fails=True)
    assert "b.xml" in done.stderr
    (page,) = pages_in(tmp_path / "out" / "a.json")
    assert [line["baseline"] for line in page["regions"][0]["lines"]] == [
        line["baseline"] for line in to_data(letter.truth)["regions"][0]["lines"]
    ]
    assert cer(letter.text, page["text"]) < 2


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--stages", "ocr"], "unknown stage 'ocr'"),
        (["--engine", "htr=magic"], "unknown htr engine 'magic'"),
        (["--option", "layout.columns=up"], "layout.columns"),
        (["--model", "htr=/nowhere"], "/nowhere is not a model folder"),
        (["--stages", "layout", "--option", "htr.speed=9"], "'speed'"),
        (["--format", "doc"], "unknown format 'doc'"),
    ],
)
def test_a_wrong_flag_fails_before_anything_is_written(tmp_path, flags, cause):
    assert cause in cli("run", put(tmp_path, {"a.png": numbered(0)}), "-o", tmp_path / "out", *flags, fails=True).stderr
    assert not (tmp_path / "out").exists()


def test_a_run_leaves_no_telemetry_behind(tmp_path, letter, monkeypatch):
    for name in ("ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME", "CI"):
        monkeypatch.delenv(name, raising=False)
    home = put(tmp_path / "home", {"a.jpg": letter.jpeg})
    cli("run", home, "-o", tmp_path / "out", "--stages", "layout", env={"HOME": home})
    assert listing(home) == ["a.jpg"]


def test_workers_give_what_one_process_gives_and_own_their_files(tmp_path, letter):
    scans = put(tmp_path / "in", {"a.jpg": letter.jpeg, "b.tif": book([Image.fromarray(letter.pixels)] * 2)})
    results = []
    for jobs in (2, 1):
        cli("run", scans, "-o", tmp_path / "out", "--stages", "htr", "--jobs", jobs)
        results.append([without_times(page) for name in "ab" for page in pages_in(tmp_path / "out" / f"{name}.json")])
    assert len(results[0]) == 3
    assert results[0] == results[1]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the workers are threads")
@pytest.mark.parametrize("victim", ["parent", "worker"])
def test_no_worker_outlives_a_killed_run(tmp_path, letter, victim):
    scans = put(tmp_path / "in", {f"{number}.jpg": letter.jpeg for number in range(200)})
    process = Process([*OAKGALL, "run", scans, "-o", tmp_path / "out", "--jobs", 2], tmp_path / "log")
    process.wait_for(lambda: list(tmp_path.glob("out/*.json")))
    parent = psutil.Process(process.popen.pid)
    workers = parent.children()
    assert len(workers) == 2
    (parent if victim == "parent" else workers[0]).kill()
    assert process.popen.wait(60)
    until(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in workers))
    assert victim == "parent" or "a worker was killed" in process.log.read_text()


def test_a_file_of_several_pages_gives_one_json_and_numbered_xml(tmp_path):
    scans = put(tmp_path / "in", {"b.tif": book([Image.new("L", (20 + page, 20)) for page in range(2)])})
    run([scans], tmp_path / "out", ["json", "page", "txt", "pdf"])
    assert listing(tmp_path / "out") == ["b.0001.xml", "b.0002.xml", "b.json", "b.pdf", "b.txt"]
    assert [page["width"] for page in pages_in(tmp_path / "out" / "b.json")] == [20, 21]


def test_two_inputs_never_share_an_output(tmp_path):
    first = put(
        tmp_path / "one",
        {"a.jpg": numbered(1), "a.png": numbered(2), "a.alto.png": numbered(3), "sub/a.jpg": numbered(4)},
    )
    second, out = put(tmp_path / "two", {"a.jpg": numbered(5)}), tmp_path / "out"
    for inputs in ([first], [second], [second, first], [first / "a.png"]):
        run(inputs, out, ["json", "page", "alto"])
    assert sorted(pages_in(path)[0]["width"] for path in out.rglob("*.json")) == [17, 18, 19, 20, 21]
    assert len(listing(out)) == 15


def test_a_second_run_replaces_only_what_is_still_its_own(tmp_path):
    scans = put(
        tmp_path, {"a.png": numbered(1), "b.png": numbered(1), "truth.png": numbered(1), "truth.xml": b"<mine/>"}
    )
    formats = ["json", "page", "enhanced"]
    assert "truth.xml was not written by Oakgall" in run([scans], scans, formats)
    put(scans, {"a.png": numbered(2), "b.xml": b"<corrected/>"})
    assert "b.xml was not written by Oakgall, or was changed" in run([scans], scans, formats)
    assert pages_in(scans / "a.json")[0]["width"] == 18
    assert [(scans / name).read_bytes() for name in ("truth.xml", "b.xml")] == [b"<mine/>", b"<corrected/>"]
    assert not [name for name in listing(scans) if name.startswith("a.enhanced.") and name != "a.enhanced.png"]


def test_a_folder_loses_no_page_in_silence(tmp_path):
    scans = put(tmp_path / "in", {"00000001": numbered(1), "photo.heic": b"?"})
    (scans / "linked").symlink_to(put(tmp_path / "elsewhere", {"b.png": numbered(2)}))
    (scans / "loop").symlink_to(scans)
    assert "photo.heic" in run([scans], tmp_path / "out")
    assert listing(tmp_path / "out") == ["00000001.json", "linked/b.json"]


def test_layout_from_finds_an_exports_page_folder_and_gives_no_page_anothers_lines(tmp_path, letter):
    export = put(tmp_path / "export", {"1.jpg": letter.jpeg, "page/1.xml": letter.xml})
    other = put(tmp_path / "other", {"1.jpg": letter.jpeg + b"\0"})
    assert "cannot tell them apart" in run([export, other], tmp_path / "out", layouts=export)
    assert (listing(tmp_path / "out"), pages_in(tmp_path / "out" / "1.json")[0]["text"]) == (["1.json"], letter.text)


def test_a_name_that_is_not_unicode_is_read(tmp_path):
    name = os.fsdecode(b"caf\xe9")
    assert run([put(tmp_path / "in", {f"{name}.png": numbered(0)})], tmp_path / "out", ["json", "page", "tei"]) == ""
    assert pages_in(tmp_path / "out" / f"{name}.json")[0]["width"] == 16


@pytest.mark.parametrize(("name", "canvases"), [("v2-villanova-letter", 2), ("v2-ghent", 1), ("v3-wellcome", 10)])
def test_libraries_manifests_are_read_at_full_size(tmp_path, site, name, canvases):
    from oakgall.intake.iiif import read_manifest

    manifest = re.sub(
        rb"https?:\\?/\\?/(?!iiif\.io|www\.w3)[^/\\\"]+", site.url.encode(), shared("iiif", f"{name}.json").read_bytes()
    )
    for number, canvas in enumerate(read_manifest(manifest)):
        assert all(url.startswith(site.url) for url in canvas.image_urls)
        assert re.search("/full/(full|max)/0/", canvas.image_urls[0])
        site.serve(canvas.image_urls[0].removeprefix(site.url), numbered(number))
    assert run([site.serve(f"/{name}.json", manifest)], tmp_path) == ""
    assert [page["width"] - 16 for page in pages_in(tmp_path / f"{name}.json")] == list(range(canvases))


def test_a_canvas_that_fails_keeps_its_place(tmp_path, site):
    def canvas(body):
        return {"id": f"{site.url}/c", "type": "Canvas", "items": [{"items": [{"body": body}]}]}

    image = {
        "type": "Image",
        "id": site.serve("/plain.png", numbered(3)),
        "service": [{"id": f"{site.url}/gone", "type": "ImageService3"}],
    }
    manifest = {"type": "Manifest", "items": [canvas({"type": "Video"}), canvas({"type": "Choice", "items": [image]})]}
    path = put(tmp_path, {"m.json": json.dumps(manifest).encode()}) / "m.json"
    assert "page 1: the canvas has no image" in run([path], tmp_path / "out")
    assert [page["width"] for page in pages_in(tmp_path / "out" / "m.json")] == [0, 19]
