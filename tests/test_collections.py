"""Collections through `oakgall serve`."""

import csv
import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

from oakgall.formats.catalogue import FORMATS
from oakgall.page import lines_of
from oakgall.training.corpus import find_samples
from tests.support.collections import Collection, box_around, checked, is_on, lines_in, word_in
from tests.support.pages import Letter, assert_valid, book, cer, encoded, numbered
from tests.support.processes import ended, until


@pytest.fixture(scope="module")
def recipes(api, letter):
    """Never changed by a test. Both pages hold the word `ounces`."""
    collection = Collection(api)
    described = [
        {"name": "one.jpg", "metadata": {"shelfmark": "MS Ü 1", "year": 1650, "tags": ["ink", "oak"]}},
        {"name": "two.jpg", "external_id": 2, "metadata": {"year": "1720", "place": {"town": "Delft"}}},
    ]
    images = {"one.jpg": letter.jpeg, "two.jpg": Letter(first_word=44, seed=1).jpeg}
    collection.ids = collection.add(images, stages="", images=json.dumps(described), metadata='{"box": 7}')
    return collection


@pytest.fixture
def fresh(api, letter):
    collection = Collection(api)
    collection.page_id = collection.add({"one.jpg": letter.jpeg})["one.jpg"]
    collection.line = lines_in(collection.page(collection.page_id))[0]
    return collection


def test_pages_keep_their_order_and_metadata(api, recipes):
    one, two = recipes.get("/pages")["pages"]
    assert (one["name"], two["external_id"]) == ("one.jpg", 2)
    assert two["metadata"] == {"box": 7, "year": "1720", "place": {"town": "Delft"}}
    assert recipes.get("/pages", limit=1, offset=1) == {"pages": [two], "total": 2}
    assert recipes.get() in api.get("/v1/collections").json()["collections"]
    assert recipes.get()["lines"] == one["lines"] + two["lines"]


@pytest.mark.parametrize("name", FORMATS)
def test_a_page_comes_in_any_format(recipes, name):
    response = recipes.client.get(f"{recipes.path}/pages/{recipes.ids['one.jpg']}", params={"format": name})
    assert response.headers["Content-Type"].startswith(FORMATS[name].media_type)
    assert response.headers["Content-Disposition"].endswith(f"one{FORMATS[name].suffix}")


def shows_its_box(api, hit, image):
    snippet, (x, y, width, height) = Image.open(io.BytesIO(api.get(hit["snippet"]).content)), hit["box"].values()
    word = image.crop((x, y, x + width, y + height))
    sizes = [(round(width * rows / height), rows) for rows in range(snippet.height // 2, snippet.height)]
    whole, *parts = (np.asarray(each.convert("L")) for each in (snippet, *map(word.resize, sizes)))
    return any(cv2.matchTemplate(whole, each[:, : snippet.width], cv2.TM_CCOEFF_NORMED).max() > 0.85 for each in parts)


def test_a_hit_has_its_place_and_its_snippet(api, recipes, letter):
    hit = recipes.hits("MÔRTAR")[0]
    assert (hit["page_name"], hit["page_id"]) == ("one.jpg", recipes.ids["one.jpg"])
    assert is_on(hit["box"], box_around(word_in(recipes.page(hit["page_id"]), "mortar.")))
    assert shows_its_box(api, hit, letter.image)


def test_phrases_prefixes_and_paging(recipes):
    assert [hit["page_name"] for hit in recipes.sure_hits("three ounces")] == ["one.jpg"]
    assert len(recipes.sure_hits("ounc*")) == 3
    first, second = (line["text"].split() for line in lines_in(recipes.page(recipes.ids["one.jpg"]))[:2])
    assert recipes.hits(f"{first[-1]} {second[0]}")[0]["continued_in"]
    whole = recipes.hits("the")
    assert [hit["score"] for hit in whole] == sorted((hit["score"] for hit in whole), reverse=True)
    assert [hit for offset in range(0, len(whole), 3) for hit in recipes.hits("the", limit=3, offset=offset)] == whole
    assert recipes.get("/search", q="the", limit=3)["has_more"]
    assert recipes.hits("xylophonique") == recipes.hits("%*") == []


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        ({"metadata.shelfmark": "ms ü 1"}, ["one.jpg"]),
        ({"metadata.year": [1650, 1720], "metadata.box": 7}, ["one.jpg", "two.jpg"]),
        ({"min.year": 1700, "max.year": 1720}, ["two.jpg"]),
        ({"metadata.tags": "oak"}, ["one.jpg"]),
        ({"metadata.place.town": "Delft"}, ["two.jpg"]),
        ({"metadata.shelfmark": "' OR 1=1 --\0"}, []),
    ],
)
def test_metadata_filters(recipes, filters, names):
    assert sorted({hit["page_name"] for hit in recipes.sure_hits("ounces", **filters)}) == names
    assert [page["name"] for page in recipes.get("/pages", **filters)["pages"]] == names


@pytest.mark.parametrize("typed", ['"mortar"', "mortar';--", "%mortar%", "(mortar)\0", "-mortar:"])
def test_a_query_is_never_syntax(recipes, typed):
    assert recipes.hits(typed) == recipes.hits("mortar")


@pytest.mark.parametrize(
    ("rest", "params", "status", "cause"),
    [
        ("/search", {}, 400, "either `q`"),
        ("/search", {"q": "a" * 101}, 400, "100 letters"),
        ("/search", {"q": "a", "year": 1}, 400, "metadata.NAME"),
        ("/search", {"q": "a", "min.year": "soon"}, 400, "one number"),
        ("/search", {"q": "a", "offset": 10**6}, 400, "offset"),
        ("/search", {"box": "1,2,3"}, 400, "x,y,width,height"),
        ("/search", {"box": "1,2,3,4", "page_id": "\0"}, 404, "no such page"),
        ("/snippets/1", {}, 400, "not the id of a hit"),
        ("/export", {"format": "doc"}, 400, "unknown format"),
        ("/export", {"format": "pdf", "metadata.box": 8}, 409, "no pages"),
    ],
)
def test_bad_requests_name_their_cause(recipes, rest, params, status, cause):
    assert cause in recipes.get(rest, status, **params)["detail"]


def test_a_box_finds_the_same_word(recipes):
    box = box_around(word_in(recipes.page(recipes.ids["one.jpg"]), "ounces"))
    hits = recipes.hits(page_id=recipes.ids["one.jpg"], box=",".join(map(str, box.values())), limit=3)
    # In one font, the word on the other page is as like the example as the example itself.
    best = {hit["page_name"]: hit["box"] for hit in hits[:2]}
    assert is_on(best["one.jpg"], box)
    assert is_on(best["two.jpg"], box_around(word_in(recipes.page(recipes.ids["two.jpg"]), "ounces")))
    assert "outside" in recipes.get("/search", 400, page_id=recipes.ids["one.jpg"], box="5000,5000,50,50")["detail"]


def test_signs_that_no_model_reads_are_found_by_example_and_then_by_their_label(api):
    image, random = Image.new("L", (900, 420), 235), np.random.default_rng(0)
    signs, draw = random.integers(0, (70, 34), (8, 9, 2)), ImageDraw.Draw(image)
    rows = [[0, 1, 2, 3, 4, 5], [6, 7, 1, 0, 2, 4], [3, 5, 7, 6, 4, 0]]
    lines, places = "", []
    for row, chosen in enumerate(rows):
        top = 60 + 90 * row
        lines += f'<TextLine id="l{row}"><Coords points="40,{top - 8} 800,{top - 8} 800,{top + 44} 40,{top + 44}"/>'
        lines += f'<Baseline points="40,{top + 32} 800,{top + 32}"/></TextLine>'
        for column, sign in enumerate(chosen):
            corner = np.array([60 + 120 * column, top])
            draw.line((signs[sign] + corner + random.integers(-1, 2, (9, 2))).ravel().tolist(), 30, 3)
            places += [{"x": 55 + 120 * column, "y": top - 5, "width": 80, "height": 45}] * (sign == 0)
    draw.line((signs[0] + (300, 350)).ravel().tolist(), 30, 3)
    layout = f'<PcGts><Page><TextRegion id="r">{lines}</TextRegion></Page></PcGts>'
    collection = Collection(api)
    page_id = collection.add({"signs.png": encoded(image)}, {"signs.xml": layout})["signs.png"]

    def found(hits):
        return [any(is_on(hit["box"], place) for hit in hits[:3]) for place in places]

    assert found(collection.hits(page_id=page_id, box="55,55,80,45")) == [True] * 3
    # This one stands on no line.
    assert found(collection.hits(page_id=page_id, box="295,342,80,52")) == [True] * 3
    collection.label(words=[{"page_id": page_id, "box": places[0], "text": "vitriol"}])
    assert found(collection.hits("vitriol")) == [True] * 3


def test_confirming_and_rejecting_rerank_and_can_be_withdrawn(fresh):
    before = fresh.get("/search", q="them")
    first, second, third = (hit["id"] for hit in before["hits"][:3])
    labels = fresh.label(query="Them", confirm=[third], reject=[first], author="reader 1")
    assert [(each["kind"], each["author"]) for each in labels] == [("confirmed", "reader 1"), ("rejected", "reader 1")]
    after = fresh.get("/search", q="them")
    assert (before["method"], after["method"]) == ("recogniser", "nearest_neighbour")
    assert (after["hits"][0]["id"], after["hits"][0]["label_id"]) == (third, labels[0]["id"])
    assert first not in [hit["id"] for hit in after["hits"]]
    assert fresh.hits("them", unlabelled=True) == after["hits"][1:]
    assert fresh.label(query="them", confirm=[third]) == labels[:1]
    fresh.label(409, query="them", confirm=[second, first])
    assert fresh.get("/labels")["labels"] == labels[::-1]
    for label in labels:
        fresh.delete(f"/labels/{label['id']}")
    assert fresh.get("/search", q="them") == before
    assert [each["withdrawn_by"] for each in fresh.get("/labels", withdrawn=True)["labels"]] == ["local"] * 2


def test_a_confirmed_hit_mends_the_transcription(fresh):
    fresh.label(query="portar", confirm=[fresh.hits("mortar")[0]["id"]])
    assert word_in(fresh.page(fresh.page_id), "portar.")["confidence"] == 1


def test_a_correction_is_searched_and_exported_and_a_stale_one_is_refused(fresh):
    line, page_id = fresh.line, fresh.page_id
    text = line["text"].replace("ounces", "Pôunds") + " <b>mar-"
    (label,) = fresh.correct(page_id, line["id"], text)
    page = fresh.page(page_id)
    assert (page["versions"][line["id"]], page["corrected"], page["text"].split("\n")[0]) == (1, [line["id"]], text)
    assert is_on(box_around(word_in(page, "three")), box_around(line["words"][1]))
    (hit,) = fresh.sure_hits("pounds")
    assert (hit["status"], is_on(hit["box"], box_around(line["words"][2]))) == ("transcribed", True)
    assert not any(hit["line_id"] == line["id"] for query in ("ounces", "pownds") for hit in fresh.hits(query))
    assert fresh.hits("pownds", near=True)[0]["id"] == hit["id"]
    assert_valid(fresh.get(f"/pages/{page_id}", format="page").content)
    fresh.correct(page_id, line["id"], "stale", 409)
    (second,) = fresh.correct(page_id, line["id"], "", version=1)
    assert fresh.sure_hits("pounds") == []
    fresh.delete(f"/labels/{second['id']}")
    assert fresh.page(page_id)["text"] == page["text"]
    fresh.correct(page_id, line["id"], "stale", 409, version=2)
    fresh.delete(f"/labels/{label['id']}")
    assert lines_in(fresh.page(page_id))[0] == line
    assert fresh.sure_hits("ounces")


def test_of_two_edits_at_once_one_is_stale(fresh):
    def correct(text):
        lines = [{"page_id": fresh.page_id, "line_id": fresh.line["id"], "text": text}]
        return fresh.client.post(f"{fresh.path}/labels", json={"lines": lines}).status_code

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(correct, "abcd")) == [201, 409, 409, 409]


def test_a_labelled_word_replaces_its_reading_and_outlasts_a_new_run(fresh):
    word = {"page_id": fresh.page_id, "box": box_around(fresh.line["words"][2]), "text": "drams"}
    fresh.label(words=[word])
    fresh.label(409, words=[{**word, "text": "grains"}])
    fresh.label(words=[{**word, "text": "grains", "version": 1}])
    before = fresh.page(fresh.page_id)
    fresh.post("/reread", 202)
    until(lambda: not fresh.get()["pages_to_read_again"])
    after = fresh.page(fresh.page_id)
    assert {**after, "provenance": 0} == {**before, "provenance": 0}
    assert [step["stage"] for step in after["provenance"]] == ["layout", "htr"]
    assert lines_in(after)[0]["text"] == fresh.line["text"].replace("ounces", "grains")
    assert [len(fresh.sure_hits(each)) for each in ("three grains of", "drams", "ounces")] == [1, 0, 0]


def test_a_request_with_one_bad_label_stores_none(fresh):
    good = {"query": "ounces", "confirm": [fresh.hits("ounces")[0]["id"]]}
    line = {"page_id": fresh.page_id, "line_id": fresh.line["id"], "text": "a"}
    nowhere = {"page_id": fresh.page_id, "box": {"x": 0, "y": 0, "width": 5, "height": 5}, "text": "a"}
    for status, bad in [
        (404, {"lines": [{**line, "line_id": "none"}]}),
        (400, {"lines": [{**line, "text": "a\0"}]}),
        (400, {"lines": [line, line]}),
        (400, {"words": [nowhere]}),
        (400, {"query": None}),
        (404, {"reject": [f"{fresh.page_id}-999-0-10"]}),
        (413, {"lines": [{**line, "page_id": str(each)} for each in range(21)]}),
    ]:
        fresh.label(status, **good | bad)
    assert fresh.get("/labels")["labels"] == []


def test_supplied_text_becomes_labels_and_comes_back_as_ground_truth(api, letter, tmp_path):
    collection, other = Collection(api), Letter(first_word=44)
    layout = letter.xml.replace(b"ounces", "unzę".encode())
    collection.add({"=a.b.jpg": letter.jpeg}, {"=a.b.xml": layout})
    ids = collection.add({"book.tif": book([other.image, other.image])})
    assert collection.get()["corrected_lines"] == len(lines_of(letter.truth))
    assert collection.hits("unze")[0]["status"] == "transcribed"
    page = collection.page(ids["book.tif"])
    first, second = lines_in(page)[:2]
    collection.correct(page["id"], first["id"], "a broken ex-")
    collection.label(words=[{"page_id": page["id"], "box": box_around(second["words"][0]), "text": "ample"}])
    hit = collection.hits("example")[0]
    assert (hit["score"], bool(hit["continued_in"]), api.get(hit["snippet"]).status_code) == (1, True, 200)

    zipfile.ZipFile(io.BytesIO(collection.get("/export", what="ground_truth").content)).extractall(tmp_path)
    truths = {sample.image.name: sample.load()[1].text for sample in find_samples([tmp_path])}
    assert truths == {"=a_b.jpg": letter.text.replace("ounces", "unzę"), "book-0002.png": "a broken ex-\nample"}
    assert_valid((tmp_path / "book-0002.xml").read_bytes())

    rows = list(csv.DictReader(io.StringIO(collection.get("/export", what="index").content.decode("utf-8-sig"))))
    assert [row["word"] for row in rows] == sorted(row["word"] for row in rows)
    by_word = {row["word"]: row for row in rows}
    assert (by_word["unze"]["as_written"], by_word["unze"]["page_name"]) == ("unzę", "'=a.b.jpg")
    assert (by_word["example"]["sheet"], "ample" in by_word) == ("2", False)

    texts = collection.get("/export").text.split("\f")
    assert [len(texts), cer(other.text, texts[1]) < 5, texts[2].startswith("a broken ex-\nample")] == [3, True, True]
    names = zipfile.ZipFile(io.BytesIO(collection.get("/export", format="alto").content)).namelist()
    assert names == ["=a.b.alto.xml", "book.0001.alto.xml", "book.0002.alto.xml"]


def test_a_page_outlives_its_job_and_a_deleted_one_leaves_nothing(served, fresh, letter):
    api, blobs = served.client, served.env["OAKGALL_DATA"] / "blobs"
    checked(api.delete(f"/v1/jobs/{fresh.get('/pages')['pages'][0]['job_id']}"), 204)
    fresh.add({"two.jpg": letter.jpeg})
    kept, gone = fresh.get("/pages")["pages"]
    hits = {hit["page_id"]: hit for hit in fresh.sure_hits("mortar")}
    fresh.label(query="mortar", confirm=[hits[gone["id"]]["id"]])
    fresh.delete(f"/pages/{gone['id']}")
    until(lambda: not any(path.is_file() for path in blobs.rglob("*") if {gone["id"], gone["job_id"]} & {*path.parts}))
    assert [api.get(hits[page["id"]]["snippet"]).status_code for page in (kept, gone)] == [200, 404]
    assert {hit["page_id"] for hit in fresh.hits("mortar")} == {kept["id"]}
    assert fresh.get("/labels", withdrawn=True)["labels"] == []
    fresh.delete()
    until(lambda: not list(blobs.glob(f"collections/{fresh.id}/*/*")))
    fresh.get("", 404)


def test_metadata_can_be_replaced(fresh):
    checked(fresh.client.put(f"{fresh.path}/pages/{fresh.page_id}/metadata", json={"metadata": {"year": 1700}}), 204)
    assert fresh.hits("mortar", **{"min.year": 1700})[0]["metadata"] == {"year": 1700}


def test_blank_broken_and_large_pages(api, letter):
    collection = Collection(api)
    assert collection.hits("mortar") == []
    large = encoded(letter.image.resize((3600, 2880)), "JPEG")
    files = [("image", each) for each in {"blank.png": numbered(0), "broken.jpg": b"no", "large.jpg": large}.items()]
    job = ended(api, checked(api.post(f"{collection.path}/pages?stages=layout", files=files), 202)["id"])
    assert [each["name"] for each in job["errors"]] == ["broken.jpg"]
    blank, large = collection.get("/pages")["pages"]
    assert (blank["lines"], collection.page(blank["id"])["text"]) == (0, "")
    assert Image.open(io.BytesIO(collection.get(f"/pages/{large['id']}/image").content)).width < large["width"]
    assert shows_its_box(api, collection.hits("mortar")[0], letter.image.resize((3600, 2880)))
    assert "writer stage" in collection.get(f"/writers/identify/{large['id']}", 422)["detail"]
    assert [page["page_name"] for page in collection.get("/suggestions")["pages"]] == ["large.jpg"]


def test_suggestions_start_with_the_doubtful_page_and_leave_out_what_is_corrected(api, letter):
    collection = Collection(api)
    ids = collection.add({"clean.jpg": letter.jpeg, "worn.jpg": Letter(seed=3, wear=1, slant=0.5, x_height=8).jpeg})
    suggested = collection.get("/suggestions", limit=4)
    assert [page["page_name"] for page in suggested["pages"]] == ["worn.jpg", "clean.jpg"]
    assert [line["page_name"] for line in suggested["lines"]] == ["worn.jpg", "clean.jpg"] * 2
    assert api.get(suggested["words"][0]["snippet"]).is_success
    lines = lines_in(collection.page(ids["worn.jpg"]))
    collection.label(lines=[{"page_id": ids["worn.jpg"], "line_id": each["id"], "text": "a"} for each in lines])
    assert {each["page_name"] for own in collection.get("/suggestions").values() for each in own} == {"clean.jpg"}


def test_writers_are_enrolled_identified_and_grouped(api):
    collection, styles = Collection(api), {"upright": {}, "slanted": {"slant": 0.6, "unsteadiness": 1, "wear": 0.9}}
    images = {
        f"{hand}{number}.jpg": Letter(first_word=44 * number, seed=number, **style).jpeg
        for hand, style in styles.items()
        for number in range(2)
    }
    ids = collection.add(images, stages="writer")
    assert collection.get(f"/writers/identify/{ids['upright1.jpg']}")["matches"] == []
    for hand in styles:
        collection.post("/writers", 201, name=hand, page_ids=[ids[f"{hand}0.jpg"]])
    collection.post("/writers", 409, name="another", page_ids=[ids["upright1.jpg"], ids["upright0.jpg"]])
    assert [len(each["samples"]) for each in collection.get("/writers")["writers"]] == [1, 1]
    for hand in styles:
        page_id = ids[f"{hand}1.jpg"]
        matches = collection.get(f"/writers/identify/{page_id}")["matches"]
        assert (matches[0]["name"], collection.page(page_id)["writer"]["matches"]) == (hand, matches)
        alike = collection.get(f"/writers/alike/{page_id}")["pages"]
        assert alike[0]["page_name"] == f"{hand}0.jpg"
    assert len(collection.get("/writers/groups", min_chance=1e-12)["groups"]) == 1
    groups = collection.get("/writers/groups")["groups"]
    assert sorted(page["page_name"] for group in groups for page in group["pages"]) == sorted(ids)
    assert sorted(name for group in groups for name in group["writers"]) == sorted(styles)
    collection.delete(f"/writers/samples/{ids['upright0.jpg']}")
    assert [each["name"] for each in collection.get("/writers")["writers"]] == ["slanted"]
