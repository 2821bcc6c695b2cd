"""Jobs against dying processes, on SQLite with a folder and on PostgreSQL with S3."""

import resource
import shutil
import signal
import threading

import psutil
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from PIL import Image

from oakgall_gateway.settings import GatewaySettings
from oakgall_gateway.state import tables
from oakgall_gateway.state.blobs import Blobs
from oakgall_gateway.state.database import connect, migrate
from tests.support import plugin, servers
from tests.support.pages import book, numbered
from tests.support.processes import ROOT, answers, cli, ended, submitted, until

QUICK = {"OAKGALL_TAKEOVER_SECONDS": 2, "OAKGALL_THREADS": 1, "OAKGALL_SERVICES": "enhancement"}


def pages(count, first=0):
    return [("image", (f"{page}.png", numbered(page))) for page in range(first, first + count)]


def numbers_in(api, job_id):
    assert ended(api, job_id)["errors"] == []
    return [page["width"] - 16 for page in api.get(f"/v1/jobs/{job_id}/result").json()["pages"]]


@pytest.fixture
def gate(fleet, tmp_path):
    """Options with which a page's call waits until the file `open` exists."""
    fleet.env |= {**QUICK, **plugin.install(tmp_path)}
    yield {"enhancement.engine": "gate", "enhancement.folder": str(tmp_path)}
    (tmp_path / "open").touch()


def hold_job(api, gate, tmp_path, files):
    """Submit with the gate open, because the options are tried at once, and then shut it."""
    (tmp_path / "open").touch()
    job_id = submitted(api, params=gate, files=files)
    for name in ("open", "entered-8"):
        (tmp_path / name).unlink()
    return job_id


def test_killing_everything_in_mid_job_loses_and_doubles_nothing(fleet, gate, tmp_path):
    service, gateway = fleet.service("enhancement", env={"OAKGALL_THREADS": 4}), fleet.gateway()
    job_id = hold_job(gateway.client, gate, tmp_path, pages(12))
    first = fleet.worker()
    until(lambda: list(tmp_path.glob("entered-*")))
    for process in (first, gateway):
        process.stop(signal.SIGKILL)
    fleet.worker()
    service.stop(signal.SIGKILL)
    (tmp_path / "open").touch()
    service.start()
    gateway.start()
    gateway.wait_for(lambda: answers(f"{gateway.url}/healthz"))
    api = gateway.client
    assert numbers_in(api, job_id) == list(range(12))
    assert ended(api, job_id)["progress"] == {"total": 12, "finished": 12, "failed": 0}


def test_a_small_job_passes_a_large_one(fleet, light_service):
    fleet.env |= {**light_service, **QUICK}
    api = fleet.gateway().client
    large, small = submitted(api, files=pages(300)), submitted(api, files=pages(2))
    fleet.worker()
    assert ended(api, small)["ended_at"] < ended(api, large)["ended_at"]
    assert numbers_in(api, large) == list(range(300))


def test_a_job_whose_images_hang_leaves_room_for_another(fleet, light_service, site):
    fleet.env |= {**light_service, **QUICK, "OAKGALL_ALLOWED_URL_HOSTS": site.host}
    api, released = fleet.gateway().client, threading.Event()
    slow = submitted(api, json={"images": [site.serve("/hangs", lambda _: released.wait(100) and numbered(0))] * 8})
    fleet.worker()
    until(lambda: site.requests_to("/hangs"))
    assert numbers_in(api, submitted(api, files=pages(1))) == [0]
    assert api.get(f"/v1/jobs/{slow}").json()["progress"] == {"total": 8, "finished": 0, "failed": 0}
    released.set()


def test_a_task_that_ends_in_an_unforeseen_error_is_run_again(fleet, light_service):
    fleet.env |= {**light_service, **QUICK}
    api, engine = fleet.gateway().client, connect(GatewaySettings(data=fleet.env["OAKGALL_DATA"]))
    with engine.begin() as connection:
        connection.exec_driver_sql(
            "CREATE TRIGGER fault BEFORE UPDATE OF result ON pages BEGIN SELECT RAISE(ABORT, 'fault'); END"
        )
    job_id, worker = submitted(api, files=pages(1)), fleet.worker()
    until(lambda: "fault" in worker.log.read_text())
    with engine.begin() as connection:
        connection.exec_driver_sql("DROP TRIGGER fault")
    assert numbers_in(api, job_id) == [0]


def test_a_later_release_finishes_an_earlier_ones_jobs_and_retention_ends_them(fleet, light_service, tmp_path):
    fleet.env |= {**light_service, **QUICK}
    api = fleet.gateway().client
    job_id = submitted(api, files=pages(3))
    later = shutil.copytree(ROOT / "gateway", tmp_path / "later" / "oakgall_gateway")
    source = (later / "worker.py").read_text()
    changed = source.replace("step(self._read_page,", 'log.info("changed"); step(self._read_page,')
    (later / "worker.py").write_text(changed)
    worker = fleet.worker(env={"PYTHONPATH": later.parent})
    assert numbers_in(api, job_id) == [0, 1, 2]
    assert '"changed"' in worker.log.read_text()
    fleet.worker(env={"OAKGALL_RETENTION_DAYS": 1e-9})
    until(lambda: api.get(f"/v1/jobs/{job_id}").status_code == 404)


def test_a_page_waits_for_its_service_only_so_long_and_can_be_retried(fleet):
    fleet.env |= {**QUICK, "OAKGALL_PATIENCE_SECONDS": 1}
    service = fleet.service("enhancement")
    service.stop()
    api = fleet.gateway().client
    job_id = submitted(api, files=pages(1))
    fleet.worker()
    job = ended(api, job_id)
    assert (job["status"], "enhancement service is unavailable" in job["errors"][0]["detail"]) == ("failed", True)
    service.start()
    until(lambda: api.get("/readyz").is_success)
    api.post(f"/v1/jobs/{job_id}/retry")
    assert numbers_in(api, job_id) == [0]


def test_a_worker_that_is_stopped_hands_back_its_waiting_pages(fleet):
    fleet.env |= {**QUICK, "OAKGALL_TAKEOVER_SECONDS": 8}
    service = fleet.service("enhancement")
    service.stop()
    api = fleet.gateway().client
    job_id, worker = submitted(api, files=pages(3)), fleet.worker()
    until(lambda: "tried again" in worker.log.read_text())
    assert (worker.stop(), "Traceback" in worker.log.read_text()) == (0, False)
    service.start()
    fleet.worker()
    assert numbers_in(api, job_id) == [0, 1, 2]


def test_a_cluster_shares_the_work_and_outlives_a_restart_of_postgresql(fleet, gate, tmp_path, monkeypatch):
    with servers.postgres() as database, servers.s3() as bucket:
        fleet.env |= {**bucket, "OAKGALL_DATABASE_URL": database.url, "OAKGALL_STORAGE_URL": "s3://scans/oakgall"}
        fleet.env["OAKGALL_ALLOWED_PREFIXES"] = "s3://scans/inbox/{owner}"
        for name, value in bucket.items():
            monkeypatch.setenv(name, value)
        Blobs("s3://scans/inbox").put("default/a.tif", book([Image.new("L", (16 + page, 16)) for page in (20, 21)]))
        fleet.service("enhancement", env={"OAKGALL_THREADS": 4})
        racing = [fleet.start("migrate") for _ in range(2)]
        one, two = fleet.gateway().client, fleet.gateway().client
        assert [each.popen.wait(60) for each in racing] == [0, 0]
        job_id = hold_job(one, gate, tmp_path, [*pages(20), ("prefix", (None, "s3://scans/inbox/default"))])
        workers = [fleet.worker(), fleet.worker()]
        until(lambda: len(list(tmp_path.glob("entered-*"))) == 4)
        database.stop(signal.SIGQUIT)
        assert two.get(f"/v1/jobs/{job_id}").json()["detail"] == "the database is unavailable"
        workers[0].stop(signal.SIGKILL)
        (tmp_path / "open").touch()
        database.start()
        until(lambda: two.get("/readyz").is_success)
        assert numbers_in(two, job_id) == list(range(22))
        assert one.post("/v1/jobs", json={"prefix": "s3://scans/inbox/another"}).status_code == 403
        assert one.delete(f"/v1/jobs/{job_id}").status_code == 204
        until(lambda: not list(Blobs("s3://scans/oakgall").names("")))
        workers[1].stop()
        assert_matches_tables(connect(GatewaySettings(database_url=database.url, storage_url="s3://scans")))
    assert not fleet.env["OAKGALL_DATA"].exists()


def assert_matches_tables(engine):
    def is_ours(name, kind, _):
        return kind != "table" or name in tables.metadata.tables

    with engine.connect() as connection:
        assert (
            compare_metadata(MigrationContext.configure(connection, opts={"include_name": is_ours}), tables.metadata)
            == []
        )


def test_the_migrations_build_the_tables_and_a_later_database_is_left_alone(tmp_path):
    engine = connect(GatewaySettings(data=tmp_path))
    migrate(engine)
    assert_matches_tables(engine)
    with engine.begin() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    assert "later release" in cli("migrate", "--data", tmp_path, fails=True).stderr


def test_a_file_that_cannot_be_written_fails_the_request_and_spares_the_rest(fleet, light_service):
    """A limit on the size of files stands in for a full disk, which only root could arrange."""
    fleet.env |= {**light_service, **QUICK}
    gateway = fleet.gateway()
    job_id = submitted(gateway.client, files=pages(2))
    gateway.stop()
    gateway.options["preexec_fn"] = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000,) * 2)
    gateway.start()
    gateway.wait_for(lambda: answers(f"{gateway.url}/healthz"))
    response = gateway.client.post("/v1/jobs", files=[*pages(1), ("image", bytes(4_000_000))])
    assert (response.status_code, "disk is full" in response.text) == (503, True)
    fleet.worker()
    assert numbers_in(gateway.client, job_id) == [0, 1]
    assert len(gateway.client.get("/v1/jobs").json()["jobs"]) == 1


def test_serve_restarts_a_dead_child_and_ctrl_c_ends_them_all(fleet):
    served = fleet.gateway("serve", env=QUICK)
    children = psutil.Process(served.popen.pid).children()
    next(child for child in children if "enhancement" in child.cmdline()).kill()
    until(lambda: "started again" in served.log.read_text() and served.client.get("/readyz").is_success)
    family = psutil.Process(served.popen.pid).children(recursive=True)
    listening = {each.laddr.ip for child in family for each in child.net_connections() if each.status == "LISTEN"}
    assert listening == {"127.0.0.1"}
    assert served.stop(signal.SIGINT) == 0
    assert not any(child.is_running() for child in family)
