import subprocess
import sys

import yaml

from monitor.cli.run import command
from monitor.cluster.shard import Shard
from monitor.daemon.plan import load_plan
from testbed import plant
from testbed.support import ROOT, program

TEMPLATE = ROOT / "deploy/systemd/pcamon@.service"


def test_systemd_accepts_the_template(tmp_path):
    unit = tmp_path / "pcamon@3.service"
    unit.write_text(TEMPLATE.read_text().replace("/opt/pcamon/bin/pcamon", sys.executable))
    verify = [program("systemd-analyze"), "verify", "--recursive-errors=no", unit]
    done = subprocess.run(verify, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_template_keeps_every_setting_of_the_single_service():
    single = set((ROOT / "deploy/systemd/pcamon.service").read_text().splitlines())
    lacking = {line.partition("=")[0] for line in single - set(TEMPLATE.read_text().splitlines())}
    assert {key for key in lacking if not key.startswith("#")} == {
        "Description", "ExecStart", "StateDirectory", "StateDirectoryMode",
    }  # fmt: skip


def test_pods_of_the_stateful_set_serve_each_unit_once(tmp_path):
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
        served += load_plan(given["config"], Shard.parse(given["shard"])).specs
    assert sorted(served) == list("abcdefgh")
