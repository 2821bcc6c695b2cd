"""Finding training data in folders and lists."""

import pytest

from oakgall.errors import BadInput
from oakgall.training.corpus import assign_splits, find_samples


def touched(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def listed(folder, text):
    (touched(folder, "a.png b.png") / "list.csv").write_text(text, encoding="utf-8")
    return find_samples([folder / "list.csv"])


def test_each_image_finds_its_own_truth(tmp_path):
    pairs = {
        "one/1.jpg": "one/page/1.xml",
        "two/1.jpg": "two/1.xml",
        "three/1.jpg": None,
        "export/images/a.jpg": "export/PAGE/a.xml",
        "b.jpg": "b.alto.xml",
        "c.jpg": "c.jpg.xml",
        "ink/img/7.bmp": "ink/gt/7.png",
        "ink/d_source.png": "ink/d_target.png",
        "set/8.bmp": "set_GT/8_gt.bmp",
    }
    samples = find_samples([touched(tmp_path, " ".join(filter(None, [*pairs, *pairs.values()])))])
    assert {each.image: each.xml or each.mask for each in samples} == {
        tmp_path / a: b and tmp_path / b for a, b in pairs.items()
    }


def test_a_list_from_a_spreadsheet_keeps_its_writers_dates_and_splits(tmp_path):
    text = "\ufeffOur charters\r\n Image ;Manuscript;Writer;Year;Split\r\n"
    text += "a.png;m;A;1301 - 1400;Validation\r\n;;;;\r\nb.png;m;B;1850\r\n"
    found = [
        (each.manuscript, each.years, each.split, each.is_held_back) for each in assign_splits(listed(tmp_path, text))
    ]
    assert found == [("A", (1301, 1400), "validation", False), ("B", (1850, 1850), "train", False)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,year\na.png,14th century\n", "line 2: cannot read the date"),
        ("image,not_before,not_after\na.png,,1400\n", "line 2: cannot read the date"),
        ("image,writer\na.png,Paris, BnF\n", "line 2: it has more cells"),
        ('image,writer\na.png,"Paris\nb.png,B\n', "unexpected end"),
        ("image,layout_complete\na.png,FALSCH\n", "expected 1 or 0"),
        ("image\nmissing.png\n", "does not exist"),
        ("scan\na.png\n", "no column"),
    ],
)
def test_a_row_that_cannot_be_read_is_named(tmp_path, text, cause):
    with pytest.raises(BadInput, match=cause):
        listed(tmp_path, text)
