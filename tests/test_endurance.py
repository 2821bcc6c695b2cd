"""The gateway under failure and load, with all six real services. Each test prints its figures."""

import itertools
import os
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from oakgall import registry
from tests.support import servers
from tests.support.pages import Letter, cer, numbered
from tests.support.processes import answers, client_of, ended, submitted, until

pytestmark = pytest.mark.endurance


def notes(count):
    """Short pages, each of another width."""
    return [Letter(first_word=number % 90, words=10, seed=number, size=(500 + number, 260)) for number in range(count)]


def megabytes(process):
    family = [own := psutil.Process(process.popen.pid), *own.children(recursive=True)]
    return sum(each.memory_info().rss for each in family) / 1e6


def test_a_job_of_200_pages_outlives_every_process(fleet):
    with servers.postgres() as database, servers.s3() as bucket:
        fleet.env |= {**bucket, "OAKGALL_DATABASE_URL": database.url, "OAKGALL_STORAGE_URL": "s3://scans/oakgall"}
        services = [fleet.service(stage) for stage in registry.stages()]
        gateway, workers, sent = fleet.gateway(), [fleet.worker(), fleet.worker()], notes(200)
        api = gateway.client
        job_id = submitted(api, files=[("image", note.jpeg) for note in sent])

        def after_more_pages():
            def finished():
                return answers(f"{gateway.url}/readyz") and api.get(f"/v1/jobs/{job_id}").json()["progress"]["finished"]

            start = until(finished)
            assert until(lambda: (now := finished()) >= start + 3 and now) < 200, "the job ended too early"

        after_more_pages()
        workers[0].stop(signal.SIGKILL)
        killed = time.monotonic()
        takeover = ThreadPoolExecutor(1).submit(
            lambda: until(lambda: "taking over" in workers[1].log.read_text()) and time.monotonic()
        )
        for process in (gateway, database, *services):
            after_more_pages()
            process.stop(signal.SIGQUIT if process is database else signal.SIGKILL)
            process.start()
        until(lambda: answers(f"{gateway.url}/readyz"))
        job, pages = ended(api, job_id), api.get(f"/v1/jobs/{job_id}/result").json()["pages"]
        print(f"\n{job['progress']}; the dead worker's pages were taken over after {takeover.result() - killed:.0f} s")
        assert job["progress"] == {"total": 200, "finished": 200, "failed": 0}
        assert [page["width"] for page in pages] == [note.image.width for note in sent]
        assert np.mean([cer(note.text, page["text"]) for note, page in zip(sent, pages, strict=True)]) < 10
        workers[1].stop()


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
def test_a_full_disk_fails_the_request_and_leaves_stored_data_whole(fleet, light_service):
    (disk := fleet.env["OAKGALL_DATA"]).mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], check=True)
    try:
        fleet.env |= light_service
        key, worker = fleet.key(), fleet.worker()
        api = client_of(fleet.gateway().url, key)
        ended(api, job_id := submitted(api, content=numbered(1)))
        before = api.get(f"/v1/jobs/{job_id}/result").content
        refusals = [api.post("/v1/jobs", content=bytes(20_000_000))]
        subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k"], capture_output=True, check=False)
        refusals.append(api.post("/v1/jobs", content=numbered(2)))
        print(f"\n{[(each.status_code, each.json()['detail']) for each in refusals]}")
        assert [(each.status_code, "full" in each.text) for each in refusals] == [(503, True)] * 2
        assert api.get(f"/v1/jobs/{job_id}/result").content == before
        (disk / "filler").unlink()
        assert ended(api, submitted(api, content=numbered(3)))["status"] == "finished"
        assert (len(api.get("/v1/jobs").json()["jobs"]), worker.popen.poll()) == (2, None)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_ten_times_the_load_is_refused_quickly(fleet):
    served, page = fleet.gateway("serve"), Letter(words=200, size=(1800, 2500), x_height=26).jpeg

    def call(client=served.client):
        began = time.monotonic()
        return client.post("/v1/analyze", content=page).status_code, time.monotonic() - began

    with ThreadPoolExecutor(4) as pool:
        began = time.monotonic()
        list(pool.map(lambda _: call(), range(16)))
        capacity, resting = 16 / (time.monotonic() - began), megabytes(served)
    calls, memory = [], []
    with ThreadPoolExecutor(90) as pool:
        began = time.monotonic()
        for number in range(round(10 * capacity * 30)):
            time.sleep(max(0, began + number / (10 * capacity) - time.monotonic()))
            calls.append(pool.submit(call))
            memory += [megabytes(served)] if number % 20 == 0 else []
    statuses, seconds = np.array([each.result() for each in calls]).T
    refusals, afterwards = 1000 * seconds[statuses != 200], call()
    print(
        f"\ncapacity {capacity:.1f} pages/s; ten times that for 30 s: {dict(Counter(statuses.astype(int).tolist()))}, "
        f"refusals in {np.median(refusals):.0f} ms (p99 {np.percentile(refusals, 99):.0f}); "
        f"memory {resting:.0f} MB before and {max(memory):.0f} MB at most; afterwards {afterwards[1]:.1f} s a page"
    )
    assert (set(statuses), afterwards[0], max(memory) < 1.5 * resting) == ({200, 503}, 200, True)


def test_memory_stays_flat_over_2000_pages(fleet):
    served, memory = fleet.gateway("serve"), []
    api, pages = served.client, itertools.cycle(note.jpeg for note in notes(173))
    for _ in range(20):
        job_id = submitted(api, files=[("image", next(pages)) for _ in range(50)])
        assert {api.post("/v1/analyze", content=next(pages)).status_code for _ in range(50)} == {200}
        assert ended(api, job_id)["progress"]["finished"] == 50
        memory.append(megabytes(served))
    print(f"\n{memory[1]:.0f} MB after 200 pages, {memory[-1]:.0f} MB after 2,000: {memory[-1] / memory[1] - 1:+.1%}")
    assert memory[-1] < 1.1 * memory[1]
