"""The images' install step in a clean environment, since it removes packages that a new import might need."""

import shutil
import subprocess
import sys

import pytest

from tests.support.pages import cer
from tests.support.processes import ROOT, Process, answers, client_of, ended, free_port, submitted

pytestmark = pytest.mark.deploy

# What Debian with Python takes, of the 500 MB that a service's image may have.
BASE_MEGABYTES = 130


def test_the_services_and_the_gateway_run_from_what_their_images_hold(fleet, tmp_path, letter):
    source = tmp_path / "source"
    for name in (line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-build-isolation", "-w", tmp_path, source],
        check=True,
    )
    for role in ("services", "gateway"):
        subprocess.run(
            ["sh", source / "docker" / "install.sh", role, "cpu", tmp_path / role, *tmp_path.glob("*.whl")], check=True
        )
    files = [path for path in (tmp_path / "services").rglob("*") if path.is_file() and not path.is_symlink()]
    heaviest = [path for path in files if "models" not in path.parts or "htr" in path.parts]
    assert sum(path.stat().st_size for path in heaviest) / 1e6 + BASE_MEGABYTES < 500

    def start(role, *arguments):
        fleet.processes.append(
            Process([tmp_path / role / "bin" / "oakgall", *arguments], tmp_path / f"{arguments[0]}.log", env)
        )
        return fleet.processes[-1]

    stages, port = ["enhancement", "binarization", "layout", "htr", "dating", "writer"], free_port()
    env = fleet.env | {
        f"OAKGALL_{name.upper()}_ADDRESS": f"127.0.4.1:{number}" for number, name in enumerate(stages, 50051)
    }
    services = start("services", "services", *stages, "--host", "127.0.4.1")
    start("gateway", "gateway", "--port", port)
    start("gateway", "worker")
    services.wait_for(lambda: answers(f"http://127.0.0.1:{port}/readyz"))
    api = client_of(f"http://127.0.0.1:{port}")
    ended(api, job_id := submitted(api, content=letter.jpeg))
    assert cer(letter.text, api.get(f"/v1/jobs/{job_id}/result?format=txt").text) < 5
    assert api.get("/v1/engines").json()["unavailable"] == {}
