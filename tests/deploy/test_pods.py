"""What the chart runs, as local processes."""

import json
import re
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import yaml

from tests.deploy.cluster import CHART, LocalPods, call, of_kind, render
from tests.support.pages import Letter, cer
from tests.support.processes import Process, answers, client_of, ended, free_port, metric, program, submitted, until

pytestmark = pytest.mark.deploy


def api_of(pods):
    return client_of(f"http://{pods.endpoint('gateway', 'http')}", pods.secret("api-key", "key"))


def test_the_shared_gpu_pod_serves_its_five_stages(fleet, letter):
    page = (
        api_of(LocalPods(fleet, render("shared-gpu"), subnet=2))
        .post("/v1/analyze", content=letter.jpeg)
        .json()["pages"][0]
    )
    assert (len(page["provenance"]), cer(letter.text, page["text"]) < 5) == (6, True)


def test_the_default_pods_serve_a_page_and_prometheus_finds_every_metric(fleet, letter, tmp_path):
    objects = render("default", "--set", "monitoring.enabled=true")
    pods = LocalPods(fleet, objects, subnet=1)
    api = api_of(pods)
    assert cer(letter.text, api.post("/v1/analyze", content=letter.jpeg).json()["pages"][0]["text"]) < 5
    assert ended(api, submitted(api, content=letter.jpeg))["status"] == "finished"
    assert client_of(api.base_url).get("/v1/jobs").status_code == 401

    rules, port = CHART / "files" / "rules.yaml", free_port()
    call("promtool", "check", "rules", rules)
    endpoints = of_kind(objects, "ServiceMonitor")["monitor"]["spec"]["endpoints"]
    targets = list(
        filter(None, (pods.endpoint(name, each["port"]) for name in of_kind(objects, "Service") for each in endpoints))
    )
    scrape = {"job_name": "oakgall", "scrape_interval": "1s", "static_configs": [{"targets": targets}]}
    (tmp_path / "prometheus.yaml").write_text(json.dumps({"rule_files": [str(rules)], "scrape_configs": [scrape]}))
    flags = [
        f"--config.file={tmp_path}/prometheus.yaml",
        f"--storage.tsdb.path={tmp_path}/tsdb",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    fleet.processes.append(prometheus := Process([program("prometheus"), *flags], tmp_path / "prometheus.log"))
    prometheus.wait_for(lambda: answers(f"http://127.0.0.1:{port}/-/ready"))

    def query(expression):
        response = httpx.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": expression}, trust_env=False)
        return response.raise_for_status().json()["data"]["result"]

    until(lambda: len(query("up == 1")) == 8)
    dashboard = json.loads(of_kind(objects, "ConfigMap")["dashboard"]["data"]["oakgall.json"])
    panels = [
        target["expr"].replace("$namespace", ".*") for panel in dashboard["panels"] for target in panel["targets"]
    ]
    alerts = [rule["expr"] for rule in yaml.safe_load(rules.read_text())["groups"][0]["rules"]]
    names = {name for each in (*panels, *alerts) for name in re.findall(r"\b(?:oakgall|process)_\w+", each)}
    assert len(names) > 10
    assert [name for name in names if not query(name)] == []
    for expression in (*panels, *alerts):
        query(expression)


class NameServer:
    """Answers every question for an IPv4 address with `addresses`, as the DNS of a headless Service does."""

    def __init__(self, addresses):
        self.addresses, self.socket = addresses, socket.socket(type=socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        while True:
            query, sender = self.socket.recvfrom(512)
            question = query[12 : query.index(0, 12) + 5]
            found = list(self.addresses) if question[-3] == 1 else []
            records = (struct.pack(">HHHIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(each) for each in found)
            self.socket.sendto(
                query[:2] + struct.pack(">5H", 0x8180, 1, len(found), 0, 0) + question + b"".join(records), sender
            )


def test_calls_spread_over_replicas_new_ones_are_found_and_stopping_them_fails_nothing(fleet):
    hosts, port, note = [f"127.0.3.{number}" for number in (1, 2, 3)], free_port(), Letter(words=6, size=(800, 200))
    replicas = [fleet.start("service", "htr", "--host", host, "--port", port) for host in hosts]
    for replica in replicas:
        replica.wait_for(lambda replica=replica: '"serving"' in replica.log.read_text())
    names = NameServer(hosts[:2])
    address = f"dns://127.0.0.1:{names.socket.getsockname()[1]}/htr.test:{port}"
    api = fleet.gateway(env={"OAKGALL_SERVICES": "htr", "OAKGALL_HTR_ADDRESS": address}).client

    def read():
        return api.post("/v1/htr", files={"image": note.jpeg, "layout": note.xml}).status_code

    def calls(host):
        return metric(f"http://{host}:{port + 1000}/metrics", "oakgall_stage_calls_total", code="OK")

    assert read() == 200
    names.addresses = hosts
    until(lambda: read() == 200 and calls(hosts[2]))
    before = list(map(calls, hosts))
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(lambda _: read(), range(120))) == {200}
        shares = [(calls(host) - earlier) / 120 for host, earlier in zip(hosts, before, strict=True)]
        print(f"shares of the calls: {shares}")
        assert all(0.25 <= share <= 0.42 for share in shares)
        done = threading.Event()
        loads = [pool.submit(lambda: [read() for _ in range(5000) if not done.is_set()]) for _ in range(3)]
        try:
            for host, replica in zip(hosts, replicas, strict=True):
                replica.stop()
                replica.start()
                until(lambda host=host: answers(f"http://{host}:{port + 1000}/metrics") and calls(host))
        finally:
            done.set()
    statuses = [status for load in loads for status in load.result()]
    print(f"requests during the restarts: {len(statuses)}")
    assert set(statuses) == {200}
