"""The chart, against Helm and a real API server."""

import json
import os

import pytest

from tests.deploy.cluster import CHART, api_server, call, of_kind, render, values_of
from tests.support.processes import ROOT

pytestmark = pytest.mark.deploy

EXAMPLES = ["default", "shared-gpu", "gpu", "single-service", "large"]
EXTRAS = [
    "--set",
    "services.htr.extras.image=example/models:1",
    "--set",
    "services.layout.extras.volume.persistentVolumeClaim.claimName=m",
]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("cluster")) as flags:
        # The Prometheus Operator's kinds, without their schemas.
        for kind in ("ServiceMonitor", "PrometheusRule"):
            schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
            spec = {
                "group": "monitoring.coreos.com",
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            }
            spec["versions"] = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
            definition = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec}
            definition["metadata"] = {"name": f"{kind.lower()}s.monitoring.coreos.com"}
            call("kubectl", *flags, "create", "-f", "-", input=json.dumps(definition))
        yield flags


def restricted_namespace(cluster, name):
    call("kubectl", *cluster, "create", "namespace", name)
    call("kubectl", *cluster, "label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
    return [*cluster, "-n", name]


def pods_of(objects):
    return {name: each["spec"]["template"]["spec"] for name, each in of_kind(objects, "Deployment").items()}


@pytest.mark.parametrize("example", EXAMPLES)
def test_it_installs_and_its_pods_pass_the_restricted_level(cluster, example):
    call("helm", "lint", "--strict", CHART, *values_of(example))
    place, extras = restricted_namespace(cluster, example + "-values"), EXTRAS if example == "large" else []
    call("helm", *place, "install", "oakgall", CHART, *values_of(example), *extras)
    # The level is enforced on pods and not on Deployments, and no controller runs here to make them.
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
        for name, spec in pods_of(render(example, *extras)).items()
    ]
    call("kubectl", *place, "create", "--validate=strict", "-f", "-", input="\n".join(map(json.dumps, pods)))
    for container in (each for pod in pods for each in pod["spec"]["containers"]):
        assert container.keys() >= {"startupProbe", "readinessProbe", "livenessProbe"}
        assert container["securityContext"]["readOnlyRootFilesystem"]
    pods[0]["metadata"]["name"], pods[0]["spec"]["securityContext"] = "lax", {}
    assert (
        "violates PodSecurity"
        in call("kubectl", *place, "create", "-f", "-", input=json.dumps(pods[0]), fails=True).stderr
    )


def test_the_key_and_the_volume_outlive_an_upgrade_and_an_uninstall(cluster):
    place = restricted_namespace(cluster, "upgrade")

    def key():
        return call("kubectl", *place, "get", "secret", "oakgall-api-key", "-o", "jsonpath={.data.key}").stdout

    call("helm", *place, "install", "oakgall", CHART)
    first = key()
    call("helm", *place, "upgrade", "oakgall", CHART, "--set", "services.htr.replicas=3")
    call("helm", *place, "uninstall", "oakgall")
    call("kubectl", *place, "get", "pvc", "oakgall-data")
    call("helm", *place, "install", "oakgall", CHART)
    assert key() == first
    assert len(first) > 40


@pytest.mark.parametrize(("example", "gpus"), [("default", 0), ("shared-gpu", 1), ("gpu", 3)])
def test_gpus_add_up_and_a_rollout_frees_its_gpu_first(example, gpus):
    objects = render(example, "--set", "gpu.runtimeClassName=nvidia")
    asked = 0
    for deployment in of_kind(objects, "Deployment").values():
        spec, pod = deployment["spec"], deployment["spec"]["template"]["spec"]
        own = sum(each["resources"]["limits"].get("nvidia.com/gpu", 0) for each in pod["containers"])
        asked += own * spec["replicas"]
        if own:
            env = {each["name"]: each.get("value") for each in pod["containers"][0]["env"]}
            assert spec["strategy"]["rollingUpdate"] == {"maxSurge": 0, "maxUnavailable": 1}
            assert (pod["runtimeClassName"], pod["tolerations"][0]["key"], env["OAKGALL_DEVICE"]) == (
                "nvidia",
                "nvidia.com/gpu",
                "cuda",
            )
            assert sum(name.endswith("GPU_MEMORY_MEGABYTES") for name in env) == (5 if example == "shared-gpu" else 0)
    assert asked == gpus


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("gateway.replicas=2", "cannot share SQLite"),
        ("worker.autoscaling.enabled=true", "cannot share SQLite"),
        ("database.existingSecret=db", "needs storage.url"),
        ("services.htr.gpu=shared", "needs gpuMemoryMegabytes"),
        ("services.htr.replica=2", "replica"),
        ("env.OAKGALL_TLS_CA=/ca", "cannot speak TLS"),
        ("apiKey.enabled=false", "enabled"),
    ],
)
def test_values_that_would_do_harm_are_refused_with_the_reason(setting, reason):
    assert reason in call("helm", "template", CHART, "--set", setting, fails=True).stderr


def test_the_small_install_is_one_pod_on_one_volume_and_the_large_one_has_none():
    small, large = render(), render("large")
    assert [each["name"] for each in pods_of(small)["gateway"]["containers"]] == ["gateway", "worker"]
    assert (len(of_kind(small, "PersistentVolumeClaim")), len(of_kind(large, "PersistentVolumeClaim"))) == (1, 0)
    assert (
        of_kind(large, "HorizontalPodAutoscaler").keys()
        == pods_of(large).keys()
        == of_kind(large, "PodDisruptionBudget").keys()
    )


def test_a_worker_that_can_train_runs_the_trainer_image():
    containers = pods_of(render("default", "--set", "worker.canTrain=true"))["gateway"]["containers"]
    assert [each["image"].rpartition("/")[2].partition(":")[0] for each in containers] == ["gateway", "trainer"]


def test_only_the_gateway_the_workers_and_named_clients_reach_a_service():
    objects = render("single-service", "--set", "networkPolicy.monitoring=null")
    (rule,) = of_kind(objects, "NetworkPolicy")["htr"]["spec"]["ingress"]
    labels = [peer["podSelector"]["matchLabels"] for peer in rule["from"]]
    assert [each.get("app.kubernetes.io/component", each) for each in labels] == [
        "gateway",
        "worker",
        {"oakgall-client": "true"},
    ]
    assert list(pods_of(objects)) == ["htr"]


def test_compose_accepts_both_files_and_publishes_only_on_loopback():
    files = ["-f", ROOT / "docker" / "compose.yaml", "-f", ROOT / "docker" / "compose.gpu.yaml"]
    env = {**os.environ, "OAKGALL_FIRST_KEY": "k" * 32, "POSTGRES_PASSWORD": "p"}
    services = json.loads(call("docker-compose", *files, "config", "--format", "json", env=env).stdout)["services"]
    assert services["htr"]["build"]["args"] == {"ROLE": "htr", "VARIANT": "cuda"}
    assert [port["host_ip"] for each in services.values() for port in each.get("ports", [])] == ["127.0.0.1"]
