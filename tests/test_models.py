"""The shipped models, and training new ones."""

import json
import pkgutil
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from oakgall import Reader, backends, registry
from oakgall.backends import OnnxNetwork, TorchNetwork
from oakgall.errors import BadInput
from oakgall.formats.jsondata import to_data
from oakgall.local import LocalStage
from oakgall.models import Model
from oakgall.scan import Scan
from oakgall.training.corpus import find_samples
from oakgall.training.evaluation import Bench
from oakgall.training.loop import train
from tests.support.pages import Letter, cer, encoded
from tests.support.processes import ROOT, cli

LEARNED = ["binarization", "layout", "htr", "dating", "writer"]


def shipped(stage):
    return Model.open(Path(LocalStage(registry.stage(stage)).locate_model(registry.stage(stage).default_engine)), stage)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Six pages in two hands of two ages, with a list as a French spreadsheet would save it."""
    folder, rows = tmp_path_factory.mktemp("corpus"), ["Image;XML;Mask;Writer;Year"]
    for number in range(6):
        letter = Letter(first_word=12 * number, words=24, seed=number, slant=0.3 * (number % 2), size=(800, 400))
        for suffix, content in {
            ".jpg": letter.jpeg,
            "_gt.png": encoded(Image.fromarray(letter.pixels[..., 1] > 150)),
        }.items():
            (folder / f"{number}{suffix}").write_bytes(content)
        (folder / f"{number}.xml").write_bytes(letter.xml.replace(b" w", " ƿ".encode()))
        rows.append(f"{number}.jpg;{number}.xml;{number}_gt.png;hand {number % 2};{['1301-1400', '1850'][number % 2]}")
    (folder / "list.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    return folder


@pytest.fixture(autouse=True)
def own_cache(configure, tmp_path):
    configure(cache_dir=tmp_path / "cache")


@pytest.mark.parametrize("stage", LEARNED)
def test_the_torch_and_onnx_forms_agree(monkeypatch, letter, stage):
    inputs, run = [], OnnxNetwork._run
    monkeypatch.setattr(OnnxNetwork, "_run", lambda self, batch: run(self, inputs.append(batch) or batch))
    Reader([stage]).read_scan(Scan(letter.pixels), layout=None if stage == "layout" else letter.truth)
    architecture = registry.engine_class(stage, registry.stage(stage).default_engine).architecture
    graph = (shipped(stage).folder / "network.onnx").read_bytes()
    onnx, torch = run(OnnxNetwork(graph), inputs[0]), TorchNetwork(shipped(stage), architecture, "cpu")(inputs[0])
    is_int8 = b"QuantizeLinear" in graph
    assert np.linalg.norm(onnx - torch) < (0.08 if is_int8 else 1e-4) * np.linalg.norm(torch)


def test_the_whole_chain_runs_on_the_torch_back_end(monkeypatch, letter, result):
    monkeypatch.setattr(
        "oakgall.engine.load_network", lambda model, architecture: backends.TorchNetwork(model, architecture, "cpu")
    )
    page = next(Reader().read(letter.jpeg)).page
    assert cer(result.page.text, page.text) < 1.5
    assert page.dating.year == pytest.approx(result.page.dating.year, abs=2)
    assert np.dot(page.writer.embedding, result.page.writer.embedding) > 0.99


def test_the_shipped_models_have_cards_and_fit_their_budget():
    for stage in LEARNED:
        card = (shipped(stage).folder / "README.md").read_text()
        assert all(
            f"## {heading}" in card for heading in ("Data", "Licence", "Training", "Scores", "Where it fails")
        ), stage
    assert sum(path.stat().st_size for path in ROOT.glob("services/*/models/*/*")) < 40e6


@pytest.mark.parametrize("stage", ["binarization", "layout", "dating", "writer"])
def test_a_stage_trains_from_nothing_into_a_model_that_runs(corpus, tmp_path, stage):
    samples, chosen = find_samples([corpus / "list.csv"]), registry.stage(stage)
    progress = train(stage, pkgutil.resolve_name(chosen.recipe), samples, tmp_path / "mine", None, minutes=0.02)
    assert progress.steps > 0
    scores = pkgutil.resolve_name(chosen.evaluation)(Bench(chosen, str(tmp_path / "mine"), {}, 1), samples)
    assert 6 in (scores.get("images"), scores.get("pages"), scores.get("queries"))
    assert str(ROOT).encode() not in (tmp_path / "mine" / "network.onnx").read_bytes()


def test_fine_tuning_learns_a_new_letter_and_resumes(corpus, tmp_path):
    def error(*flags):
        return json.loads(cli("eval", "htr", corpus, "--option", "htr.decoder=greedy", *flags).stdout)["cer"]

    command, env = (
        ["train", "htr", corpus, "-o", tmp_path / "mine", "--from", "default"],
        {"OAKGALL_CACHE_DIR": tmp_path},
    )
    cli(*command, "--minutes", 0.01, env=env)
    assert "ƿ" in Model.open(tmp_path / "mine", "htr").config.settings["alphabet"]
    log = cli(*command, "--minutes", 0.03, env=env).stderr
    assert "step 0:" not in log
    assert error("--model", tmp_path / "mine") <= error() + 1
    assert (tmp_path / "mine" / "french.lm.safetensors").exists()


def test_a_request_names_the_operators_model_and_its_language(corpus, configure, tmp_path, letter):
    folder = shutil.copytree(shipped("htr").folder, tmp_path / "htr" / "ours")
    (text := tmp_path / "text.txt").write_text(letter.text)
    cli("lm", "recipes", text, corpus, "--model", folder)
    configure(models_dir=tmp_path)
    page = to_data(next(Reader(["htr"], {"htr": {"model": "ours", "language": "recipes"}}).read(letter.jpeg)).page)
    assert (page["provenance"][1]["model"][:5], page["extras"]["htr"]) == ("ours@", {"language_model": "recipes"})


def test_training_says_why_it_cannot_and_spares_a_used_folder(corpus, tmp_path):
    recipe = pkgutil.resolve_name(registry.stage("htr").recipe)
    (tmp_path / "a.png").write_bytes(encoded(Image.new("L", (9, 9))))
    with pytest.raises(BadInput, match="0 of 1 images have a PAGE or ALTO"):
        train("htr", recipe, find_samples([tmp_path]), tmp_path / "out", None, 1)
    with pytest.raises(BadInput, match="not empty"):
        train("htr", recipe, find_samples([corpus]), tmp_path, None, 1)
