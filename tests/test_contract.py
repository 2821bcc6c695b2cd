import subprocess
import sys

from tests.support.processes import ROOT, program


def test_the_contract_is_clean():
    linted = subprocess.run([program("buf"), "lint", ROOT / "proto"], capture_output=True, text=True, check=False)
    assert (linted.returncode, linted.stdout) == (0, "")


def test_the_generated_code_is_current(tmp_path):
    subprocess.run(
        ["make", "-s", "proto", f"BIN={sys.prefix}/bin", "READY=", f"PROTO_OUT={tmp_path}"], cwd=ROOT, check=True
    )
    fresh, committed = (
        {path.name: path.read_text() for path in (root / "oakgall" / "v1").glob("*_pb2*")} for root in (tmp_path, ROOT)
    )
    assert fresh == committed, "run `make proto`"


def test_imports_point_one_way():
    for path in (each for folder in ("oakgall", "services", "gateway") for each in (ROOT / folder).rglob("*.py")):
        parts = path.relative_to(ROOT).parts
        own = {"oakgall": "oakgall.", "gateway": "oakgall_gateway", "services": f"oakgall_services.{parts[1]}"}[
            parts[0]
        ]
        imported = [
            line.split()[1]
            for line in path.read_text().splitlines()
            if line.strip().startswith(("from oakgall_", "import oakgall_"))
        ]
        assert all(name.startswith(own) for name in imported), path
