"""The Transkribus processing API, through a public client."""

import base64

import pytest
from transkribus_metagrapho_api import TranskribusMetagraphoApi as Client

from tests.support.pages import assert_valid, book, cer
from tests.support.processes import client_of, until

AUTH = "/auth/realms/readcoop/protocol/openid-connect"
CONFIG = {"textRecognition": {"htrId": 51170}, "lineDetection": {"modelId": 49272, "minimalBaselineLength": None}}


@pytest.fixture
def aim(monkeypatch):
    def at(url):
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(Client, "BASE_URL", f"{url}/processing/v1")
        monkeypatch.setattr(Client.AccessToken, "BASE_URL", url + AUTH)

    return at


def processed(api, image, **body):
    response = api.post("/processing/v1/processes", json={"config": CONFIG, "image": image, **body})
    assert response.status_code == 200, response.text
    path = f"/processing/v1/processes/{response.json()['processId']}"
    return until(lambda: (answer := api.get(path).json())["status"] in ("FINISHED", "FAILED") and answer)


@pytest.mark.parametrize(
    ("mode", "named"), [("page", '<Page imageFilename="letter.jpg"'), ("alto", "<fileName>letter.jpg<")]
)
def test_the_public_client_gets_its_transcription(served, aim, letter, tmp_path, mode, named):
    aim(served.url)
    (path := tmp_path / "letter.jpg").write_bytes(letter.jpeg)
    client = Client("anyone", "anything")
    markup = client(path, htr_id=51170, line_detection=49272, language_model="built-in", mode=mode, wait=0.2)[path]
    assert client.close()
    assert named in markup
    assert "ounces" in markup
    assert "default@" in markup
    assert ("2013-07-15" in assert_valid(markup.encode()).tag) == (mode == "page")


def test_supplied_lines_are_kept_and_a_bare_region_is_a_crop(api, site, letter):
    def points(own):
        return {"points": " ".join(f"{point.x},{point.y}" for point in own)}

    first, *rest = letter.truth.regions[0].lines
    top = rest[0].baseline[0].y + 16
    regions = [
        {
            "id": "a",
            "coords": points(first.polygon),
            "lines": [{"id": "mine", "coords": points(first.polygon), "baseline": points(first.baseline)}],
        },
        {"id": "b", "coords": {"points": f"0,{top} 799,{top} 799,639 0,639"}},
    ]
    content = processed(api, {"imageUrl": site.serve("/t.jpg", letter.jpeg)}, content={"regions": regions})["content"]
    assert [line["id"] for line in content["regions"][0]["lines"]] == ["mine"]
    assert cer("\n".join(line.text for line in (first, *rest[1:])), content["text"]) < 5


def test_failures_have_a_message(api, letter):
    for content, cause in ((b"no image", "not an image"), (book([letter.image.reduce(20)] * 2), "several pages")):
        answer = processed(api, {"base64": base64.b64encode(content).decode()}, content={})
        assert (answer["status"], cause in answer["message"]) == ("FAILED", True)
        assert api.get(f"/processing/v1/processes/{answer['processId']}/page").status_code == 404
    assert "textRecognition" in api.post("/processing/v1/processes", json={"config": {}, "image": {}}).json()["message"]


def test_the_password_is_a_key_and_tokens_end_with_the_session(fleet, light_service, aim):
    key = fleet.key()
    gateway = fleet.gateway(env=light_service)
    aim(gateway.url)
    with pytest.raises(Exception, match="401"):
        Client("anyone", "not a key")
    token = Client("anyone", key).access_token
    first = client_of(gateway.url, token.access_token)
    assert token.refresh(force=True)
    second, refresh_token = client_of(gateway.url, token.access_token), token.refresh_token
    assert [each.get("/v1/jobs").status_code for each in (first, second, client_of(gateway.url, refresh_token))] == [
        200,
        200,
        401,
    ]
    token.revoke()
    assert second.get("/processing/v1/processes/1").status_code == 401
    assert (
        gateway.client.post(
            f"{AUTH}/token", data={"grant_type": "refresh_token", "refresh_token": refresh_token}
        ).status_code
        == 400
    )
