"""Other people's models behind our API. `make test-peers` installs them and runs these."""

import pytest

from oakgall import Reader, geometry
from oakgall.formats.catalogue import FORMATS
from oakgall.page import lines_of
from oakgall.scoring import baseline_f
from tests.support.pages import Letter, baselines, cer

pytestmark = pytest.mark.peers


@pytest.mark.parametrize("name", ["page", "alto"])
def test_krakens_parser_loads_our_output(result, tmp_path, name):
    from kraken.lib.xml import XMLPage

    (path := tmp_path / "out.xml").write_bytes(FORMATS[name].write([result]))
    theirs = XMLPage(path).get_sorted_lines()
    assert [(line.id, line.text) for line in theirs] == [(line.id, line.text) for line in lines_of(result.page)]
    assert [list(map(list, line.baseline)) for line in theirs] == [each.tolist() for each in baselines(result.page)]


def test_krakens_bundled_segmenter_feeds_our_recogniser(letter):
    page = next(Reader(["htr"], {"layout": {"engine": "kraken"}}).read(letter.jpeg)).page
    assert page.provenance[0].model.startswith("blla.mlmodel@")
    assert baseline_f([(baselines(letter.truth), baselines(page))])["f"] > 90
    assert cer(letter.text, page.text) < 10


def test_a_kraken_recogniser_trained_here_reads_its_lines(tmp_path):
    import torch
    from kraken.containers import BaselineLine, Segmentation
    from kraken.lib.codec import PytorchCodec
    from kraken.lib.dataset import ImageInputTransforms
    from kraken.lib.segmentation import extract_polygons
    from kraken.lib.vgsl import TorchVGSLModel
    from kraken.models import write_safetensors

    torch.manual_seed(0)
    torch.set_num_threads(1)
    note = Letter(words=12, size=(800, 260))
    lines, codec = lines_of(note.truth), PytorchCodec("".join(set(note.text) - {"\n"}))
    model = TorchVGSLModel(vgsl=f"[1,32,0,1 Cr3,3,8 Mp2,2 Cr3,5,16 Mp2,2 S1(1x0)1,3 Cr1,5,96 O1c{codec.max_label + 1}]")
    model.add_codec(codec)
    model.model_type, model.seg_type, model.one_channel_mode = ["recognition"], "baselines", "L"
    model.use_legacy_polygons = False
    theirs = [
        BaselineLine(
            id=line.id, baseline=[(p.x, p.y) for p in line.baseline], boundary=[(p.x, p.y) for p in line.polygon]
        )
        for line in lines
    ]
    crops = extract_polygons(note.image, Segmentation("baselines", "note", "horizontal-lr", False, theirs))
    images = [ImageInputTransforms(1, 32, 0, 1, (16, 0), valid_norm=False)(crop)[None] for crop, _ in crops]
    optimizer = torch.optim.Adam(model.nn.parameters(), 3e-3)
    for _ in range(300):
        for image, line in zip(images, lines, strict=True):
            output = model.nn(image)[0].squeeze(2).permute(2, 0, 1).log_softmax(2)
            torch.nn.functional.ctc_loss(
                output, codec.encode(line.text)[None], [len(output)], [len(line.text)]
            ).backward()
        optimizer.step()
        optimizer.zero_grad()
    model.user_metadata["codec"] = codec.c2l
    write_safetensors([model], path := tmp_path / "tiny.safetensors")
    page = next(Reader(["htr"], {"htr": {"engine": "kraken"}}, {"htr": path}).read(note.jpeg, note.xml)).page
    assert cer(note.text, page.text) < 15
    first, second = (geometry.to_array(word.polygon)[:, 0].mean() for word in lines_of(page)[0].words[:2])
    assert 60 < first < second < 400


def test_trocr_reads_lines_by_its_hub_name():
    note = Letter(words=12, size=(800, 260))
    page = next(Reader(["htr"], {"htr": {"engine": "trocr"}}).read(note.jpeg, note.xml)).page
    assert page.provenance[0].model.startswith("microsoft/trocr-base-handwritten@")
    assert cer(note.text.lower(), page.text.lower()) < 12
    assert all(0.3 < line.confidence <= 1 for line in lines_of(page))
