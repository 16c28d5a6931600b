import base64
import json
import re
import subprocess
from importlib.metadata import version

import pytest
import yaml

from deploy.generated import CHART, ROOT
from monitor.config.load import load_config
from tests.support.needs import program

CONFIG = (ROOT / "config/card-fraud.yaml").read_text() + '# {{ .Values }} "NO": 007\n'
CLUSTER = CONFIG + "cluster: {shards: 16}\n"
EVERYTHING = {
    "config": CLUSTER,
    "replicas": 3,
    "image": {"tag": "7", "pullSecrets": ["pull"]},
    "secrets": {"env": ["kafka-login"], "files": ["kafka.ca"], "values": {"TOKEN": 'a"b\n{{c}}'}},
    "env": [{"name": "REGION", "value": "eu"}],
    "persistence": {"storageClass": "fast"},
    "serviceAccount": {"annotations": {"role": "msk"}},
    "networkPolicy": {"enabled": True, "from": [{"podSelector": {"matchLabels": {"app": "prometheus"}}}]},
    "serviceMonitor": {"enabled": True, "labels": {"release": "stack"}},
    "prometheusRule": {"enabled": True, "relay": True, "alertLabels": {"team": "risk"}},
    "dashboards": {"enabled": True},
    "podLabels": {"team": "risk"},
    "podAnnotations": {"note": "x"},
    "tolerations": [{"operator": "Exists"}],
    "extraVolumes": [{"name": "reference", "emptyDir": {}}],
    "extraVolumeMounts": [{"name": "reference", "mountPath": "/reference"}],
}


def helm(*args, values):
    command = [program("helm"), *args, CHART, "--namespace", "ml", "--values", "-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


def rendered(values, release="prod"):
    """The objects, by kind and the end of their name."""
    done = helm("template", release, values=values)
    assert done.returncode == 0, done.stderr
    objects = [found for found in yaml.safe_load_all(done.stdout) if found]
    return {o["kind"] + o["metadata"]["name"].removeprefix("prod-model-monitor"): o for o in objects}


@pytest.fixture(scope="module")
def objects():
    return rendered(EVERYTHING)


@pytest.mark.parametrize("values", [{}, EVERYTHING])
def test_lint(values):
    done = helm("lint", "--strict", values=values)
    assert done.returncode == 0, done.stdout


def test_the_defaults_need_no_operator_and_hold_a_valid_config(tmp_path):
    objects = rendered({})
    assert objects.keys() == {"StatefulSet", "ConfigMap", "Service", "ServiceAccount"}
    (tmp_path / "c.yaml").write_text(objects["ConfigMap"]["data"]["monitor.yaml"])
    assert load_config(tmp_path / "c.yaml").kafka
    (container,) = objects["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    assert container["image"] == f"model-monitor:{version('model-monitor')}"


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"replicas": 2}, "cluster: {shards: 16}"),
        ({"replicas": 2, "config": CONFIG + "# cluster: {shards: 16}\ncluster:\n"}, "cluster: {shards: 16}"),
        ({"config": "models: ["}, "is not YAML"),
        ({"replicaCount": 2}, "replicaCount"),
    ],
)
def test_it_refuses(values, cause):
    done = helm("template", "prod", values=values)
    assert done.returncode and cause in done.stderr


def test_each_member_has_its_own_volume_and_runs_as_the_image_does(objects):
    members = objects["StatefulSet"]["spec"]
    pod, dockerfile = members["template"]["spec"], (ROOT / "deploy/Dockerfile").read_text()
    (container,) = pod["containers"]
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    (claim,) = (claim["metadata"]["name"] for claim in members["volumeClaimTemplates"])
    assert members["replicas"] == 3 and objects["PodDisruptionBudget"]["spec"]["maxUnavailable"] == 1
    assert mounts.keys() == {claim, *(volume["name"] for volume in pod["volumes"])}
    assert container["args"] == json.loads(re.search(r"(?m)^CMD (.*)", dockerfile)[1])
    assert container["args"][-1].startswith(mounts[claim] + "/")
    assert "USER {runAsUser}:{runAsGroup}\n".format(**pod["securityContext"]) in dockerfile
    assert pod["securityContext"]["runAsNonRoot"] and container["securityContext"]["readOnlyRootFilesystem"]
    paths = [container[f"{probe}Probe"]["httpGet"]["path"] for probe in ("startup", "liveness", "readiness")]
    assert paths == ["/-/healthy", "/-/healthy", "/-/ready"]


def test_the_config_and_secrets_arrive_unchanged(objects):
    (container,) = objects["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    assert objects["ConfigMap"]["data"] == {"monitor.yaml": CLUSTER}
    assert (
        base64.b64decode(objects["Secret"]["data"]["TOKEN"]).decode()
        == EVERYTHING["secrets"]["values"]["TOKEN"]
    )
    sources = [source["secretRef"]["name"] for source in container["envFrom"]]
    assert sources == ["kafka-login", objects["Secret"]["metadata"]["name"]]
    assert "/etc/monitor-secrets/kafka.ca" in [mount["mountPath"] for mount in container["volumeMounts"]]


def test_only_what_cannot_be_reloaded_restarts_the_pods():
    def pod(config):
        return rendered({"config": config})["StatefulSet"]["spec"]["template"]

    assert pod(CONFIG) == pod(CONFIG.replace("below: 0.6", "below: 0.7")) != pod(CLUSTER)


def test_selectors_meet_their_labels(objects):
    pods = objects["StatefulSet"]["spec"]["template"]["metadata"]["labels"].items()
    service, scrape = objects["Service"], objects["ServiceMonitor"]["spec"]
    assert service["spec"]["selector"].items() <= pods
    assert objects["StatefulSet"]["spec"]["selector"]["matchLabels"].items() <= pods
    assert objects["NetworkPolicy"]["spec"]["podSelector"]["matchLabels"].items() <= pods
    assert scrape["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert scrape["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]


def test_the_rules_watch_the_job_that_is_scraped(objects, tmp_path):
    job = objects["ServiceMonitor"]["spec"]["endpoints"][0]["relabelings"][0]["replacement"]
    spec = objects["PrometheusRule"]["spec"]
    rules = [rule for group in spec["groups"] for rule in group["rules"]]
    assert {found for rule in rules for found in re.findall(r'job="(.*?)"', rule["expr"])} == {job}
    assert {"MonitorDown", "ModelDrift"} <= {rule["alert"] for rule in rules}
    assert all(rule["labels"].items() >= {("team", "risk"), ("namespace", "ml")} for rule in rules)
    (tmp_path / "rules.yml").write_text(yaml.safe_dump(spec))
    subprocess.run([program("promtool"), "check", "rules", tmp_path / "rules.yml"], check=True)


def test_each_dashboard_is_whole_and_small_enough_for_kubectl_apply(objects):
    for path in CHART.glob("dashboards/*.json"):
        holder = objects[f"ConfigMap-{path.stem}"]
        assert holder["metadata"]["labels"]["grafana_dashboard"] == "1"
        assert [json.loads(text) for text in holder["data"].values()] == [json.loads(path.read_text())]
        assert len(json.dumps(holder)) < 256 * 1024


def test_a_long_release_name_leaves_room_for_the_pods_labels():
    kinds = {o["kind"]: o for o in rendered({}, release="r" * 53).values()}
    assert len(kinds["StatefulSet"]["metadata"]["name"]) <= 52
