import subprocess

import yaml

from monitor.cli.run import command
from monitor.cluster.shard import Shard
from monitor.daemon.plan import load_plan
from testbed import plant
from testbed.support import ROOT, program


def test_pods_of_the_stateful_set_serve_each_unit_once_and_keep_its_history(tmp_path):
    settings, _, workers = yaml.safe_load_all((ROOT / "deploy/kubernetes/workers.yaml").read_text())
    (container,) = workers["spec"]["template"]["spec"]["containers"]
    mounts = {mount["name"]: tmp_path / mount["mountPath"][1:] for mount in container["volumeMounts"]}
    for folder in mounts.values():
        folder.mkdir(parents=True)
    (mounts["config"] / "pcamon.yaml").write_text(settings["data"]["pcamon.yaml"])
    (mounts["secrets"] / "http-token").write_text("word")
    (mounts["secrets"] / "nats.creds").write_text("BEGIN NATS USER JWT\nBEGIN USER NKEY SEED\n")
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=plant -keyout key.pem -out nats-ca.pem"
    subprocess.run(
        [program("openssl"), *request.split()], cwd=mounts["secrets"], check=True, capture_output=True
    )
    for unit in "abcdefgh":
        plant.trained().save(mounts["models"] / f"{unit}.model")

    served = []
    for pod in range(workers["spec"]["replicas"]):
        _, path, *options = (word.replace("$(SHARD)", str(pod)) for word in container["args"])
        given = command.make_context("run", [f"{tmp_path}{path}", *options]).params
        plan = load_plan(given["config"], Shard.parse(given["shard"]))
        served += plan.specs
        (history,), (claim,) = plan.outputs, workers["spec"]["volumeClaimTemplates"]
        assert history.folder.resolve().parent == mounts[claim["metadata"]["name"]]
    assert sorted(served) == list("abcdefgh")
