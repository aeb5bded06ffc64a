"""Two homes in a team's own Dagster: on PostgreSQL, and without our dagster.yaml."""

import json
import os
import shutil
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import dagster as dg
import pytest

from scan2part_core import open_dataset
from scan2part_pipelines import automation
from scan2part_pipelines.deployment import definitions_for
from scan2part_training.runs import find_run
from tests import tiny
from tests.pipelines.commands import answer, free_port
from tests.pipelines.deployment import Deployment

SECRET = "hooks/s3cr3t"


@pytest.fixture
def postgres():
    """The URL of a new server on the loopback address."""
    pytest.importorskip("dagster_postgres")
    if not (initdb := shutil.which("initdb")):
        pytest.skip("PostgreSQL's initdb is not on the path")
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def call(program, *words):
            command = [Path(initdb).with_name(program), "-D", f"{folder}/data", *words]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        call("initdb", "-U", "team", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        call("pg_ctl", "-w", "-o", f"-F -h 127.0.0.1 -p {port} -k {folder}", "-l", f"{folder}/log", "start")
        try:
            yield f"postgresql+psycopg2://team@127.0.0.1:{port}/postgres"
        finally:
            call("pg_ctl", "-w", "-m", "immediate", "stop")


@pytest.fixture
def webhook(monkeypatch):
    """The bodies that were posted. The server answers with the next of `statuses`, then with 200."""
    posted, statuses = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(status := statuses.pop(0) if statuses else 200)
            posted.extend([body] if (status, self.path) == (200, f"/{SECRET}") else [])
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("SCAN2PART_WEBHOOK_URL", f"http://127.0.0.1:{server.server_port}/{SECRET}")
        monkeypatch.setenv("no_proxy", "*")
        yield posted, statuses
        server.shutdown()


def prefixed_home(folder, prefix):
    home = tiny.make_home(folder, tiny.SCENES[1:4])
    home.update("voxels", sizes_cm=[5])
    home.update("dagster", key_prefix=prefix)
    home.update("experiments", "net", preset="mtt-123-coarse", network="small", epochs=1)
    return home


def test_two_homes_build_rebuild_train_and_alert_in_one_deployment(postgres, webhook, tmp_path, monkeypatch):
    monkeypatch.setattr(automation, "SETTLE_S", 0)
    settings = {"storage": {"postgres": {"postgres_url": postgres}}, "telemetry": {"enabled": False}}
    tiny.write(tmp_path / "team/dagster.yaml", json.dumps(settings))
    homes = prefixed_home(tmp_path / "a", "lab"), prefixed_home(tmp_path / "b", "vision/office-2")
    with dg.DagsterInstance.from_config(str(tmp_path / "team")) as instance:
        lab, office = (Deployment(home, instance) for home in homes)
        assert lab.materialize().is_success and office.materialize().is_success
        first = open_dataset(office.home).version
        lab.home.update("taxonomy", threshold=700)
        assert (office.tick(), lab.tick()) == (set(), {"taxonomy_settings", "taxonomy", "dataset"})
        assert office.version("dataset") == first != lab.version("dataset") == open_dataset(lab.home).version
        for one in lab, office:
            assert one.materialize(job="results").is_success
            one.settle()
            assert set(one.colours().values()) == {"FRESH"}
            assert find_run(one.home, "net").record.dataset == one.version("dataset")
        assert {key.path[0] for key in instance.get_asset_keys()} == {"lab", "vision"}

        office.home.settings_file.write_text(office.home.settings_file.read_text().replace("threshold", "treshold"))
        assert office.nightly().is_failure
        for one in lab, office:
            one.evaluate("report_failures")
        [body], _ = webhook
        assert str(office.home.path) in body["text"] and "did you mean taxonomy.threshold" in body["text"]


def test_homes_with_prefixes_merge_with_each_other_and_a_teams_own_assets(tmp_path):
    @dg.asset
    def dataset():
        pass

    ours = [definitions_for(prefixed_home(tmp_path / name, name).path) for name in ("lab", "office")]
    merged = dg.Definitions.merge(*ours, dg.Definitions(assets=[dataset]))
    dg.Definitions.validate_loadable(merged)
    keys = {key.to_user_string() for key in merged.resolve_all_asset_keys()}
    assert {"dataset", "lab/dataset", "office/dataset", "lab/model_net"} < keys


def test_the_command_line_works_in_a_home_with_a_prefix(tmp_path):
    home = prefixed_home(tmp_path, "lab")
    assert answer(home, "build")["version"] == answer(home, "train", "net")["dataset"]


def test_each_cause_is_posted_once_until_a_build_succeeds(home, sources, dagster, webhook):
    posted, statuses = webhook
    whole = (mesh := tiny.mesh_file(sources, tiny.SCENES[0])).read_bytes()

    def posts_after(run):
        assert run.is_failure
        dagster.evaluate("report_failures")
        return len(posted)

    mesh.write_bytes(whole[:500])
    assert posts_after(dagster.materialize()) == 0  # whoever started it has seen it
    statuses.append(500)
    with pytest.raises(dg.Failure, match="it answered 500") as raised:
        posts_after(dagster.nightly())
    assert SECRET not in str(raised.getrepr())
    assert posts_after(dagster.nightly()) == 1
    assert str(mesh) in posted[0]["text"]
    mesh.unlink()
    assert posts_after(dagster.nightly()) == 2
    mesh.write_bytes(whole)
    assert dagster.nightly().is_success
    mesh.unlink()
    assert posts_after(dagster.nightly()) == 3
