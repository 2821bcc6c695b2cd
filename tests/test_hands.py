"""Identifying, verifying and dating hands."""

import json

import numpy as np
import pytest
from PIL import Image

from oakgall import Reader
from oakgall.dates import dating_of, pooled
from oakgall.errors import BadInput
from oakgall.scan import Scan
from oakgall.v1.page_pb2 import Writer
from oakgall.writers import identify, same_hand_chance
from tests.support.pages import Letter, encoded, shared
from tests.support.processes import cli

SLANTS = {"Ann": -0.3, "Bea": 0.0, "Cyr": 0.55}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hands")
    for name, slant in SLANTS.items():
        if name != "Cyr":
            (folder / "known" / name).mkdir(parents=True)
            (folder / "known" / name / "1.jpg").write_bytes(Letter(slant=slant).jpeg)
        (folder / f"{name}.jpg").write_bytes(Letter(first_word=60, seed=1, slant=slant).jpeg)
    return folder


@pytest.fixture(scope="module")
def folio():
    return sorted(shared("pages", "medieval").glob("*.jpg"))[0]


def test_a_folder_of_writers_gives_a_name_or_none_of_these(samples, tmp_path):
    cli("run", *samples.glob("*.jpg"), "-o", tmp_path, "--stages", "writer", "--writers", samples / "known")
    ann, bea, cyr = (json.loads((tmp_path / f"{name}.json").read_text())["pages"][0]["writer"] for name in SLANTS)
    assert [(each["matches"][0]["name"], each["matches"][0]["score"] > 0.7) for each in (ann, bea)] == [
        ("Ann", True),
        ("Bea", True),
    ]
    assert cyr["none_of_these"] > cyr["matches"][0]["score"]
    assert cyr["none_of_these"] + sum(match["score"] for match in cyr["matches"]) == pytest.approx(1, abs=1e-3)


def test_verification_gives_a_probability(samples):
    same, other = (
        json.loads(cli("verify", samples / "known/Ann/1.jpg", samples / f"{name}.jpg").stdout)["same_hand"]
        for name in ("Ann", "Cyr")
    )
    assert other < 0.2 < 0.8 < same


def test_a_change_of_hand_is_found_within_a_page_and_along_a_book(samples, tmp_path):
    top, bottom = (Letter(words=60, slant=SLANTS[name], size=(1000, 420)).pixels for name in ("Ann", "Cyr"))
    (tmp_path / "page 9.png").write_bytes(
        encoded(Image.fromarray(np.vstack([top, np.full_like(top[:150], top[0, 0]), bottom])))
    )
    (tmp_path / "page 10.jpg").write_bytes((samples / "Cyr.jpg").read_bytes())
    pages = json.loads(cli("hands", tmp_path).stdout)["pages"]
    assert [[run["hand"] for run in page["runs"]] for page in pages] == [[2, 1], [1]]


def test_a_region_or_some_lines_can_be_described_alone(letter):
    def hand(**options):
        return Reader(["writer"], {"writer": options}).read_scan(Scan(letter.pixels), layout=letter.truth).page.writer

    assert len(hand().embedding) <= 512
    assert same_hand_chance(hand(), hand(region="r1l1, r1l2")) > 0.8
    assert hand(region="r1l1, r1l2") != hand(region="r1") == hand()
    with pytest.raises(BadInput, match="no region or line 'r7'"):
        hand(region="r7")


def test_embeddings_of_two_models_are_never_compared():
    with pytest.raises(BadInput, match="different models"):
        identify(Writer(embedding=[1], model="a@1"), {"Ann": [Writer(embedding=[1], model="a@2")]})


def test_the_hand_and_date_do_not_follow_the_paper_or_the_scanner(folio):
    reader, image = Reader(["dating", "writer"]), Image.open(folio)
    grey = np.asarray(image.convert("L"))
    stained = grey * np.linspace(0.6, 1, image.width) + np.random.default_rng(0).normal(0, 3, grey.shape)
    copies = (grey, stained.clip(0, 255).astype(np.uint8), np.asarray(image.reduce(2)))
    first, *others = (reader.read_scan(Scan(each)).page for each in copies)
    assert max(abs(page.dating.year - first.dating.year) for page in others) < 40
    assert min(same_hand_chance(first.writer, page.writer) for page in others) > 0.8


def test_a_date_is_the_median_of_its_distribution_and_pages_pool(folio):
    answer = json.loads(cli("date", folio, folio).stdout)
    dating, spread = answer["dating"], answer["dating"]["distribution"]
    before = sum(spread["chances"][: (dating["year"] - spread["first_year"]) // spread["step_years"]])
    assert (answer["pages"], sum(spread["chances"]), before <= 0.5) == (2, pytest.approx(1, abs=1e-3), True)
    both = pooled([dating_of(1200, 100, np.array(each)) for each in ([0.5, 0.5, 0], [0, 0.5, 0.5])])
    assert (both.earliest, both.year, both.latest) == pytest.approx((1310, 1350, 1390), abs=2)


def test_print_gets_a_warning_and_a_wide_interval(result):
    assert result.page.dating.latest - result.page.dating.earliest > 300
    assert any("printed or typed" in warning for warning in result.page.warnings)


def test_rest_identifies_verifies_pools_and_aligns(api, samples, letter):
    def post(path, **parts):
        return api.post(path, files=[(name, ("a.jpg", (samples / file).read_bytes())) for name, file in parts.items()])

    known = {f"reference.{name}": f"known/{name}/1.jpg" for name in ("Ann", "Bea")}
    assert post("/v1/layout", image="Bea.jpg", **known).json()["pages"][0]["writer"]["matches"][0]["name"] == "Bea"
    assert post("/v1/writer/verify", image="Ann.jpg", other="known/Ann/1.jpg").json()["same_hand"] > 0.8
    assert "no `other` part" in post("/v1/writer/verify", image="Ann.jpg").json()["detail"]
    pooled_date = api.post("/v1/dating/pool", files=[("image", ("a.jpg", letter.jpeg))] * 2).json()
    assert (pooled_date["pages"], pooled_date["warnings"][1][:7]) == (2, "page 2:")
    blank = {"image": ("a.jpg", letter.jpeg), "reference.Ann": ("b.png", encoded(Image.new("L", (99, 99), 230)))}
    assert "reference.Ann has too little writing" in api.post("/v1/writer", files=blank).json()["detail"]
    aligned = api.post(
        "/v1/htr?format=txt", files={"image": ("a.jpg", letter.jpeg)}, data={"transcript": letter.text.upper()}
    )
    assert aligned.text.strip() == letter.text.upper()
