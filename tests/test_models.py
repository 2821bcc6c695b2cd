"""The shipped models, and training new ones."""

import json
import pkgutil
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

from oakgall import Reader, backends, registry
from oakgall.backends import OnnxNetwork, TorchNetwork
from oakgall.errors import BadInput
from oakgall.formats.jsondata import to_data
from oakgall.local import LocalStage
from oakgall.models import Model, ModelConfig
from oakgall.page import lines_of
from oakgall.scan import Scan
from oakgall.synth import SAMPLE_TEXT
from oakgall.training.corpus import assign_splits, find_samples
from oakgall.training.evaluation import Bench
from oakgall.training.export import export_model
from oakgall.training.loop import train
from tests.support.pages import Letter, cer, encoded
from tests.support.processes import ROOT, cli

LEARNED = ["enhancement", "binarization", "layout", "htr", "dating", "writer"]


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
    Reader([stage], {"enhancement": {"restoration": True}}, formats=["enhanced"] * (stage == "enhancement")).read_scan(
        Scan(letter.pixels), layout=None if stage == "layout" else letter.truth
    )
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
    assert page.dating.year == pytest.approx(result.page.dating.year, abs=15)
    assert np.dot(page.writer.embedding, result.page.writer.embedding) > 0.99


def test_the_shipped_models_have_cards_and_fit_their_budget():
    for stage in LEARNED:
        card = (shipped(stage).folder / "README.md").read_text()
        assert all(
            f"## {heading}" in card for heading in ("Data", "Licence", "Training", "Scores", "Where it fails")
        ), stage
    assert sum(path.stat().st_size for path in ROOT.glob("services/*/models/*/*")) < 40e6


@pytest.mark.parametrize("stage", ["binarization", "layout", "writer"])
def test_a_stage_trains_from_nothing_into_a_model_that_runs(corpus, tmp_path, stage):
    samples, chosen = find_samples([corpus / "list.csv"]), registry.stage(stage)
    progress = train(stage, pkgutil.resolve_name(chosen.recipe), samples, tmp_path / "mine", None, minutes=0.02)
    assert progress.steps > 0
    scores = pkgutil.resolve_name(chosen.evaluation)(Bench(chosen, str(tmp_path / "mine"), {}, 1), samples)
    assert 6 in (scores.get("images"), scores.get("pages"), scores.get("queries"))
    assert str(ROOT).encode() not in (tmp_path / "mine" / "network.onnx").read_bytes()


def test_a_restorer_trains_on_bare_images(corpus, tmp_path, letter):
    recipe = pkgutil.resolve_name(registry.stage("enhancement").recipe)
    train("enhancement", recipe, find_samples([corpus]), tmp_path / "mine", None, minutes=0.02)
    reader = Reader(
        ["enhancement"], {"enhancement": {"restoration": True}}, {"enhancement": tmp_path / "mine"}, ["enhanced"]
    )
    assert next(reader.read(letter.jpeg)).page.provenance[0].model.startswith("mine@")


def test_a_list_of_bare_images_gives_a_scale_of_dates_and_script_classes(corpus, tmp_path):
    rows = [f"{number}.jpg;{['1301-1400;textualis', '1850;cursiva'][number % 2]}" for number in range(6)]
    (listing := tmp_path / "dates.csv").write_text("\r\n".join(["File;Year;Script class", *rows]), encoding="utf-8-sig")
    cli("train", "dating", listing, "--root", corpus, "-o", tmp_path / "mine", env={"OAKGALL_CACHE_DIR": tmp_path})
    reader = Reader(["dating"], models={"dating": tmp_path / "mine"})
    old, new = (next(reader.read(Letter(first_word=80, seed=9, slant=slant).jpeg)).page.dating for slant in (0, 0.3))
    assert (old.year, new.year) == pytest.approx((1350, 1850), abs=60)
    assert (old.scripts[0].name, new.scripts[0].name) == ("textualis", "cursiva")


def test_layout_learns_a_region_type_of_the_users_own(corpus, tmp_path, letter):
    for number in range(4):
        shutil.copy(corpus / f"{number}.jpg", tmp_path)
        (tmp_path / f"{number}.xml").write_bytes(
            (corpus / f"{number}.xml").read_bytes().replace(b"MainZone", b"recipe")
        )
    recipe = pkgutil.resolve_name(registry.stage("layout").recipe)
    train("layout", recipe, find_samples([tmp_path]), tmp_path / "mine", shipped("layout"), minutes=0.02)
    assert Model.open(tmp_path / "mine", "layout").config.settings["types"] == [
        *shipped("layout").config.settings["types"],
        "recipe",
    ]
    assert len(lines_of(next(Reader(["layout"], models={"layout": tmp_path / "mine"}).read(letter.jpeg)).page)) == len(
        lines_of(letter.truth)
    )


@pytest.mark.parametrize("stage", ["dating", "writer"])
def test_a_stored_model_with_the_patch_network_still_runs(tmp_path, letter, stage):
    shape = {"dating": {"spans": 4}, "writer": {"shapes": 8}}[stage]
    config = ModelConfig(
        stage=stage, network=shape, settings={"timeline": {"first_year": 1300, "span_years": 25, "spans": 4}}
    )
    network = pkgutil.resolve_name(f"oakgall_services.{stage}.network:PatchNetwork")(**shape)
    batches = lambda _: iter([(np.zeros((2, 1, 48, 320)),)])  # noqa: E731
    export_model(
        SimpleNamespace(network=network, config=config, tries_int8=False, free_axes={}, batches=batches), tmp_path
    )
    safetensors.numpy.save_file(
        {"mean": np.zeros(8, "f"), "matrix": np.eye(8, dtype="e")}, tmp_path / "projection.safetensors"
    )
    page = next(Reader([stage], models={stage: tmp_path}).read(letter.jpeg)).page
    assert 1300 < page.dating.year < 1400 if stage == "dating" else len(page.writer.embedding) == 8


def test_line_images_with_text_files_train_and_score(tmp_path):
    (text := tmp_path / "text.txt").write_text(SAMPLE_TEXT)
    cli("synth", text, "--kind", "line", "--count", 12, "-o", tmp_path / "lines")
    scores = json.loads(cli("eval", "htr", tmp_path / "lines").stdout)
    assert (scores["lines"], scores["cer"] < 8) == (12, True)
    recipe = pkgutil.resolve_name(registry.stage("htr").recipe)(assign_splits(find_samples([tmp_path / "lines"])), None)
    assert (len(recipe.training), len(recipe.validation)) == (10, 2)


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


def test_a_short_run_on_a_few_lines_changes_no_statistics_and_stays_near_its_start(corpus, configure, tmp_path):
    configure(cache_dir=tmp_path)
    recipe = pkgutil.resolve_name(registry.stage("htr").recipe)
    train("htr", recipe, find_samples([corpus]), tmp_path / "mine", shipped("htr"), 0.02)
    start = safetensors.numpy.load_file(shipped("htr").folder / "weights.safetensors")
    end = safetensors.numpy.load_file(tmp_path / "mine" / "checkpoint.safetensors")
    moved = {name: np.abs(end[f"network/{name}"] - start[name]).max() for name in start if name.startswith("strokes")}
    assert {bool(far) for name, far in moved.items() if "running" in name} == {False}
    assert 0 < moved["strokes.0.0.weight"] < 0.01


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
    with pytest.raises(BadInput, match="0 of 1 images have a PAGE, ALTO"):
        train("htr", recipe, find_samples([tmp_path]), tmp_path / "out", None, 1)
    with pytest.raises(BadInput, match="not empty"):
        train("htr", recipe, find_samples([corpus]), tmp_path, None, 1)
