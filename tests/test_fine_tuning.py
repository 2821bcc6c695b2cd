"""A collection's own recogniser: on PostgreSQL, with two HTR replicas and keys."""

import io
import json
import shutil
import zipfile

import numpy as np
import pytest

from oakgall import model_archives, registry
from oakgall.errors import BadInput
from oakgall.local import LocalStage
from oakgall.v1.stage_pb2 import EngineChoice
from tests.support import servers
from tests.support.collections import Collection, checked, lines_in
from tests.support.pages import Letter, cer
from tests.support.processes import ROOT, Fleet, client_of, ended, metric, submitted, until

DEFAULT = ROOT / "services" / "htr" / "models" / "default"
LETTERS = [Letter(first_word=10 * number, words=70, seed=number) for number in range(4)]
SCANS = {f"{number}.jpg": each.jpeg for number, each in enumerate(LETTERS)}
LAYOUTS = {f"{number}.xml": each.xml for number, each in enumerate(LETTERS)}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The installed model `poor` mixes up e and o, so that a few seconds of training are sure to beat it."""
    folder = tmp_path_factory.mktemp("cluster")
    config = shutil.copytree(DEFAULT, folder / "models" / "htr" / "poor") / "model.json"
    stated = json.loads(config.read_text())
    stated["settings"]["alphabet"] = stated["settings"]["alphabet"].translate(str.maketrans("eo", "oe"))
    config.write_text(json.dumps(stated))
    with servers.postgres() as database, Fleet(folder) as fleet:
        fleet.env |= {"OAKGALL_MODELS_DIR": folder / "models", "OAKGALL_SERVICES": "layout,htr"}
        fleet.env |= {"OAKGALL_DATABASE_URL": database.url, "OAKGALL_STORAGE_URL": (folder / "blobs").as_uri()}
        fleet.service("layout")
        fleet.replicas = [fleet.service("htr") for _ in range(2)]
        fleet.env["OAKGALL_HTR_ADDRESS"] = "ipv4:" + ",".join(each.address for each in fleet.replicas)
        keys, gateway = [fleet.key("--owner", owner) for owner in ("archive", "museum")], fleet.gateway()
        fleet.api, fleet.stranger = (client_of(gateway.url, key) for key in keys)
        fleet.worker()
        yield fleet


def trained(collection):
    model = collection.post("/models", 202, minutes=0.02)
    assert "already" in collection.post("/models", 409)["detail"]
    path = f"/models/{model['id']}"
    return until(lambda: (now := collection.get(path))["status"] not in ("queued", "training") and now, 400)


def error_once_read(collection, page_id, truth):
    until(lambda: not collection.get()["pages_to_read_again"])
    return cer(truth, collection.page(page_id)["text"])


def pages_read_by(replicas):
    return np.array(
        [metric(each.metrics, "oakgall_stage_calls_total", method="Recognize", code="OK") for each in replicas]
    )


def test_a_better_model_is_adopted_serves_on_every_replica_and_is_rolled_back(cluster, letter):
    collection, poor = Collection(cluster.api), '{"htr": {"model": "poor"}}'
    page_id = collection.add({"open.jpg": letter.jpeg}, options=poor)["open.jpg"]
    assert "25 corrected lines" in collection.post("/models", 422)["detail"]
    ids, before = collection.add(SCANS, LAYOUTS, options=poor), error_once_read(collection, page_id, letter.text)
    labels = collection.get("/labels")

    model = trained(collection)
    assert (model["status"], model["is_current"]) == ("adopted", True), model
    assert model["trial"]["cer"] < model["trial"]["cer_before"]
    assert error_once_read(collection, page_id, letter.text) < before / 3
    assert collection.hits("ounces")[0]["page_name"] in ids
    assert (collection.get("/labels"), collection.page(ids["0.jpg"])["text"]) == (labels, LETTERS[0].text)
    later = collection.add({"later.jpg": letter.jpeg})["later.jpg"]
    assert collection.page(later)["provenance"][-1]["model"].startswith("fine-tuned@")

    named = {"params": {"stages": "htr", "htr.model": model["name"]}, "content": letter.jpeg}
    before_the_job = pages_read_by(cluster.replicas)
    job_id = submitted(cluster.api, params=named["params"], files=[("image", letter.jpeg)] * 8)
    assert ended(cluster.api, job_id)["errors"] == []
    assert (pages_read_by(cluster.replicas) > before_the_job).all()
    assert cer(letter.text, checked(cluster.api.post("/v1/analyze", **named))["pages"][0]["text"]) < before / 3
    assert "unknown model" in checked(cluster.stranger.post("/v1/jobs", **named), 400)["detail"]
    assert "unknown model" in checked(cluster.stranger.post("/v1/analyze", **named), 400)["detail"]

    collection.delete(f"/models/{model['id']}", 409)
    assert collection.post("/rollback", 202)["model_id"] is None
    assert error_once_read(collection, page_id, letter.text) == before
    collection.post("/rollback", 409)
    (archive,) = cluster.folder.glob("blobs/**/*.zip")
    collection.delete(f"/models/{model['id']}")
    until(lambda: not archive.exists())


def test_a_model_that_is_no_better_is_declined(cluster):
    collection = Collection(cluster.api)
    for page_id in collection.add(SCANS).values():
        read = lines_in(collection.page(page_id))
        collection.label(lines=[{"page_id": page_id, "line_id": each["id"], "text": each["text"]} for each in read])
    model = trained(collection)
    assert (model["status"], model["trial"]["cer_before"], collection.get()["model_id"]) == ("declined", 0, None)


def test_a_service_takes_only_a_flat_archive_that_has_the_stated_digest():
    stage, archive = LocalStage(registry.stage("htr")), model_archives.pack(DEFAULT)

    def load(content, digest=None):
        choice = EngineChoice(model_digest=digest or model_archives.digest_of(content), model_archive=content)
        with stage.call(choice) as call:
            return call.provenance.model

    with zipfile.ZipFile(nested := io.BytesIO(), "w") as files:
        files.writestr("../model.json", "{}")
    for arguments, cause in [((archive, "0"), "SHA-256"), ((nested.getvalue(),), "plain files"), ((b"no",), "ZIP")]:
        with pytest.raises(BadInput, match=cause):
            load(*arguments)
    with pytest.raises(model_archives.ModelNotCached):
        load(b"", model_archives.digest_of(archive))
    assert load(archive) == load(b"", model_archives.digest_of(archive))
