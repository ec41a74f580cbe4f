import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from testbed import plant
from testbed.shifts import Shift
from testbed.support import ROOT, pcamon, program

DEPLOY = ROOT / "deploy"


def run(name, *arguments):
    done = subprocess.run([program(name), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_the_rules_pass_their_cases_and_each_has_a_case_and_a_cure():
    run("promtool", "test", "rules", DEPLOY / "prometheus/rules.test.yml")
    files = (DEPLOY / "prometheus/rules").glob("*.yml")
    groups = [group for file in files for group in yaml.safe_load(file.read_text())["groups"]]
    alerts = {rule["alert"] for group in groups for rule in group["rules"] if "alert" in rule}
    cases = yaml.safe_load((DEPLOY / "prometheus/rules.test.yml").read_text())["tests"]
    assert alerts == {c["alertname"] for case in cases for c in case["alert_rule_test"] if "exp_alerts" in c}
    cures = (ROOT / "docs/operations.md").read_text(encoding="utf-8")
    assert [alert for alert in alerts if f"| `{alert}`" not in cures] == []


def test_the_prometheus_and_alertmanager_configs_are_valid():
    checked = run("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")
    assert all(file.name in checked for file in (DEPLOY / "prometheus/rules").iterdir())
    run("promtool", "check", "config", DEPLOY / "docker/prometheus.yml")
    run("amtool", "check-config", DEPLOY / "prometheus/alertmanager.yml")


@pytest.mark.parametrize(
    ("labels", "receiver"),
    [("alarm=drift priority=high", "operators"), ("alarm=drift priority=low", "maintenance")],
)
def test_a_drift_is_routed_by_its_units_priority(labels, receiver):
    config = f"--config.file={DEPLOY / 'prometheus/alertmanager.yml'}"
    assert run("amtool", "config", "routes", "test", config, *labels.split()).split()[0] == receiver


def test_each_deployment_keeps_compiled_code_where_it_may_write():
    for name in ("pcamon.service", "pcamon@.service"):
        text = (DEPLOY / "systemd" / name).read_text()
        assert re.search(r"NUMBA_CACHE_DIR=%C/(.+)", text)[1] == re.search(r"CacheDirectory=(.+)", text)[1]
    image = (DEPLOY / "docker/Dockerfile").read_text()
    assert Path(re.search(r"NUMBA_CACHE_DIR=(.+)", image)[1]).is_relative_to(
        re.search(r"VOLUME (.+)", image)[1]
    )
    *_, workers = yaml.safe_load_all((DEPLOY / "kubernetes/workers.yaml").read_text())
    (container,) = workers["spec"]["template"]["spec"]["containers"]
    (cache,) = (Path(it["value"]) for it in container["env"] if it["name"] == "NUMBA_CACHE_DIR")
    assert any(
        cache.is_relative_to(it["mountPath"]) for it in container["volumeMounts"] if not it.get("readOnly")
    )


@pytest.mark.parametrize("name", ["pcamon.service", "pcamon@.service"])
def test_the_systemd_units_may_write_to_the_state_dir(name):
    (folder,) = re.findall(r"StateDirectory=(.+)", (DEPLOY / "systemd" / name).read_text())
    assert yaml.safe_load((DEPLOY / "systemd/pcamon.yaml").read_text())["state_dir"] == f"/var/lib/{folder}"


@pytest.mark.parametrize("name", ["pcamon.service", "pcamon@.service"])
def test_the_systemd_units_are_valid_and_hardened(tmp_path, name):
    unit = tmp_path / name.replace("@", "@3")
    text = (DEPLOY / "systemd" / name).read_text()
    unit.write_text(text.replace("/opt/pcamon/bin", str(Path(sys.executable).parent)))
    assert run("systemd-analyze", "verify", "--recursive-errors=no", unit) == ""
    # An exposure of at most 2.0 in 10.
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)


@pytest.mark.parametrize("config", ["systemd/pcamon.yaml", "docker/config/pcamon.yaml"])
def test_the_daemons_configs_are_valid(tmp_path, config):
    (tmp_path / "models").mkdir()
    plant.trained().save(tmp_path / "models/reactor.model")
    copied = shutil.copy(DEPLOY / config, tmp_path)
    assert "reactor" in pcamon("check", copied, env=os.environ | {"PCAMON_TOKEN": "hush"}).stdout


def test_compose_stays_on_loopback_has_no_default_secret_and_mounts_what_exists():
    folder = DEPLOY / "docker"
    compose = yaml.safe_load((folder / "compose.yaml").read_text())
    services = compose["services"]
    for service in services.values():
        assert all(port.startswith("127.0.0.1:") for port in service["ports"])
        for source in (volume.partition(":")[0] for volume in service["volumes"]):
            assert source in compose["volumes"] or (folder / source).exists()
    settings = [item for service in services.values() for item in service.get("environment", {}).items()]
    secrets = [value for key, value in settings if re.search("PASSWORD|TOKEN", key)]
    assert secrets
    # `${NAME:?why}` makes Compose refuse to start without the variable.
    assert [value for value in secrets if not re.fullmatch(r"\$\{\w+:\?.*\}", value)] == []
    build = services["pcamon"]["build"]
    last_stage = (folder / build["context"] / build["dockerfile"]).read_text().rpartition("FROM ")[2]
    assert re.findall(r"^USER (\w+)", last_stage, re.MULTILINE)[-1] not in ("0", "root")


def test_a_backup_of_a_running_journal_restores_its_alarms(daemon, tmp_path):
    live = daemon().start()
    Shift(live).normal().fault()
    live.api.acknowledge("reactor", "process", "ann")
    (tmp_path / "new/state").mkdir(parents=True)
    journal, backup = (
        sqlite3.connect(tmp_path / f"{folder}/journal.sqlite") for folder in ("state", "new/state")
    )
    with closing(journal), closing(backup):
        journal.backup(backup)
    restored = daemon(tmp_path / "new").start()
    assert [(alarm.state, alarm.by) for alarm in restored.api.alarms()] == [("acknowledged", "ann")]
    assert restored.story() == live.story()
