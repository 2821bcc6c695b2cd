import json
import shutil
import subprocess
import sys

import pytest

from oakgall import registry
from tests.support import plugin
from tests.support.pages import numbered
from tests.support.processes import ROOT, cli, metric


def test_the_example_plugin_installs_and_serves_through_the_gateway(fleet, tmp_path):
    source = shutil.copytree(ROOT / "examples" / "plugin", tmp_path / "source")
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation", "--no-index"]
    subprocess.run([*pip, "--target", tmp_path / "site", source], check=True)
    fleet.service("binarization", env={"PYTHONPATH": tmp_path / "site"})
    api = fleet.gateway(env={"OAKGALL_SERVICES": "binarization"}).client
    assert "fixed" in [engine["name"] for engine in api.get("/v1/engines").json()["stages"][0]["engines"]]
    for level, share in ((200, 0), (250, 1)):
        response = api.post(
            f"/v1/binarization?binarization.engine=fixed&binarization.level={level}", content=numbered(0)
        )
        assert response.json()["pages"][0]["binarization"]["ink_share"] == share
    assert "layout service is switched off" in api.post("/v1/layout", content=numbered(0)).json()["detail"]


def test_a_broken_plugin_is_named_and_the_other_engines_work(tmp_path):
    env, run = plugin.install(tmp_path), ["run", tmp_path / "a.png", "-o", tmp_path / "out", "--stages", "enhancement"]
    (tmp_path / "a.png").write_bytes(numbered(0))
    assert "'broken' from test-plugin is broken: ModuleNotFoundError" in cli("engines", env=env).stdout
    assert "test-plugin" in cli(*run, "--engine", "enhancement=broken", env=env, fails=True).stderr
    assert "'crash' failed: ZeroDivisionError" in cli(*run, "--engine", "enhancement=crash", env=env, fails=True).stderr
    cli(*run, env=env)
    assert json.loads((tmp_path / "out" / "a.json").read_text())["pages"][0]["width"] == 16


def test_a_seventh_stage_gets_serving_metrics_and_a_route(fleet, tmp_path, letter):
    fleet.env |= plugin.install(tmp_path)
    counter = fleet.service("counter", wait=False)
    fleet.service("htr")
    api = fleet.gateway(env={"OAKGALL_SERVICES": "htr,counter"}).client
    counter.wait_for(lambda: api.get("/readyz").is_success)
    page = api.post("/v1/counter", files={"image": letter.jpeg, "layout": letter.xml}).json()["pages"][0]
    assert page["extras"]["counter"] == {"words": len(letter.text.split())}
    assert metric(counter.metrics, "oakgall_stage_calls_total", stage="counter", code="OK") == 1


@pytest.mark.parametrize(("stage", "engine"), [("layout", "kraken"), ("htr", "kraken"), ("htr", "trocr")])
def test_a_missing_extra_gives_the_command_that_installs_it(monkeypatch, stage, engine):
    registry.engine_class.cache_clear()
    monkeypatch.setattr(registry.importlib.util, "find_spec", lambda _: None)
    assert f"pip install 'oakgall[{engine}]'" in registry.describe_engine(stage, engine).error
