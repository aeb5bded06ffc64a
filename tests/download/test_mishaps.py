"""Servers and connections that misbehave, and a download that is killed."""

import itertools
import random
import shutil
import ssl
import subprocess
import sys
import time
from contextlib import closing

import pytest

from scan2part_core.base.errors import InputErrors
from scan2part_core.io import http as host
from scan2part_core.io import transfer
from tests import tiny
from tests.download.hosts import INDEX, LINK, PARTNET, SHAPENET, Server
from tests.download.running import assert_all_true, download, final_files
from tests.pipelines.commands import eventually
from tests.sources import zips

SCAN2CAD = f"/{LINK}/scan2cad"


@pytest.fixture
def large_zip(hosts, local):
    """Large enough that half of it reaches the disk."""
    members = zips.tree(local.root / "scan2cad") | {"ballast": random.Random(1).randbytes(600_000)}
    hosts.files[SCAN2CAD] = zips.whole(members)
    return hosts.files[SCAN2CAD]


@pytest.mark.parametrize("how", ["drop", "short", "long", 403, 429, 503])
def test_every_file_may_go_wrong_twice(home, hosts, local, how):
    for path in hosts.files:
        for server in (hosts.front, hosts.cdn):
            server.misbehave(f"^{path}$", how, times=2, when=lambda body: len(body) > 90)
    result = download(home)
    assert result.exit_code == 0, result.output
    assert_all_true(home, local)
    assert tiny.build(home)[1].version == local.version


def test_a_garbled_member_is_fetched_again(home, hosts, local):
    hosts.cdn.misbehave("z01|03001627", "garble", times=2, when=lambda body: body.startswith(b"PK\x03\x04"))
    assert download(home).exit_code == 0
    assert hosts.cdn.mishaps[0][2] == 0
    assert_all_true(home, local)


def test_bytes_that_stay_wrong_get_no_final_name(home, hosts, local):
    hosts.front.misbehave("scene0001_00_vh_clean_2.ply", "short", times=99)
    name = f"{SHAPENET}/{tiny.CHAIR.synset}.zip"
    hosts.files[name] = hosts.files[name][:200] + b"?" + hosts.files[name][201:]
    result = download(home)
    assert result.exit_code == 1 and result.output.count("cause:") == 2
    assert "03001627.zip is cut off or damaged" in result.output
    assert not tiny.mesh_file(home.path / "sources", "scene0001_00").exists()
    assert_all_true(home, local)


def test_an_index_that_breaks_off_in_a_name_is_not_kept(home, hosts, local):
    hosts.files[INDEX] = hosts.files[INDEX].splitlines()[0][:-3]
    assert download(home).exit_code == 0
    assert tiny.build(home)[1].version == local.version


def test_a_wrong_address_is_one_fault(home, hosts, monkeypatch):
    monkeypatch.setattr(transfer, "_PATIENCE", 3)
    monkeypatch.setenv("SCANNET_URL", f"{hosts.front.url}/elsewhere")
    output = download(home).output
    assert output.count("cause:") == 1 and "check that SCANNET_URL is" in output


def test_a_web_page_is_not_taken_for_the_zip(home, hosts):
    hosts.files[SCAN2CAD] = b"<html>Please sign in</html>"
    assert "not a whole zip" in download(home, "scan2cad").output
    assert not final_files(home)


def test_a_dropped_file_goes_on_where_it_broke(home, hosts, large_zip):
    hosts.front.misbehave("scan2cad", "drop")
    assert download(home, "scan2cad").exit_code == 0
    assert final_files(home) == {"scan2cad/scan2cad.zip": large_zip}
    assert hosts.front.requests[1].sent < 0.6 * len(large_zip)


def test_a_file_that_changed_meanwhile_starts_again(home, hosts, local, large_zip, monkeypatch):
    monkeypatch.setattr(host, "ATTEMPTS", 1)
    hosts.front.misbehave("scan2cad", "drop")
    assert download(home, "scan2cad").exit_code == 1
    hosts.files[SCAN2CAD] = newer = zips.whole(
        zips.tree(local.root / "scan2cad") | {"b": random.Random(3).randbytes(600_000)}
    )
    assert download(home, "scan2cad").exit_code == 0
    assert final_files(home) == {"scan2cad/scan2cad.zip": newer}
    assert len(hosts.front.requests) == 2


@pytest.mark.parametrize("header", [{"Retry-After": "77"}, {"RateLimit": '"resolvers";r=0;t=77'}])
def test_the_server_says_how_long_to_wait(home, hosts, monkeypatch, header):
    waits = []
    monkeypatch.setattr(host.Host, "_sleep", lambda self, seconds: waits.append(seconds))
    hosts.front.misbehave("scan2cad", (429, header))
    assert download(home, "scan2cad").exit_code == 0
    assert max(waits) == 77


def test_a_wrong_token_says_what_to_do_at_once(home, hosts, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_stale")
    output = download(home).output
    assert "HTTP 401" in output and "set HF_TOKEN to" in output and "hf_stale" not in output
    assert len(hosts.front.asked("/datasets/")) == 1


def test_an_account_that_is_not_approved_is_sent_to_the_form(home, hosts):
    hosts.front.misbehave("ShapeNetCore", 403, times=99)
    output = download(home).output
    assert "HTTP 403" in output and "form at https://huggingface.co/datasets/ShapeNet/ShapeNetCore" in output


def test_a_server_without_ranges_is_named(home, hosts):
    hosts.cdn.misbehave("", "whole", times=99)
    assert "does not send ranges" in download(home).output


def test_a_folder_that_cannot_be_written_is_named(home):
    tiny.write(home.path / "sources/scannet/scans", "a file in the way")
    output = download(home).output
    assert "cannot be written" in output and "[sources] scannet" in output


def test_a_kill_leaves_no_half_file_or_shape_and_a_rerun_goes_on(home, hosts, local):
    shapes = zips.tree(local.root / "partnet/data_v0", "data_v0/")
    late = "data_v0/101/objs/new-7.obj"
    members = {name: data for name, data in shapes.items() if name != late}
    members |= {"ballast": random.Random(2).randbytes(200_000), late: shapes[late]}
    hosts.files[f"{PARTNET}/data_v0_chunk.zip"] = zips.whole(members)
    hosts.cdn.misbehave("", "stall", when=lambda body: body[30:].startswith(late.encode()))

    command = [sys.executable, "-m", "scan2part_pipelines", "download", "scan2cad", "partnet", "--home", home.path]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            assert hosts.cdn.stalled.wait(120)
            eventually((home.path / "sources/partnet/data_v0/202/result_after_merging.json").exists, 20)
        finally:
            process.kill()
    assert "partnet/data_v0/101/objs/new-6.obj" in final_files(home)
    assert_all_true(home, local)
    assert download(home, "scannet", "shapenet").exit_code == 0
    with pytest.raises(InputErrors, match="101"):
        tiny.build(home, attended=False)

    started = time.time_ns()
    hosts.cdn.requests.clear()
    assert download(home).exit_code == 0
    assert (home.path / "sources/partnet/data_v0/101/objs/new-6.obj").stat().st_mtime_ns < started
    assert tiny.build(home)[1].version == local.version


def test_a_cdn_that_keeps_refusing_is_not_blamed_on_the_token(home, hosts):
    hosts.cdn.misbehave("ShapeNetCore", 403, times=99)
    output = download(home).output
    assert "CDN" in output and "try again later" in output and "set HF_TOKEN" not in output


@pytest.mark.parametrize("failing", ["front", "cdn"])
def test_a_download_completes_when_one_request_in_fifty_fails(home, hosts, local, failing):
    failures, requests = [], itertools.count(1)

    def one_in_fifty():
        if next(requests) % 50:
            return None
        failures.append((403, 429, 500, "drop")[len(failures) % 4])
        return failures[-1]

    getattr(hosts, failing).next_mishap = one_in_fifty
    meshes = {name for name in zips.tree(local.root) if name.endswith((".ply", ".obj"))}
    while len(failures) < 4:
        shutil.rmtree(home.path / "sources", ignore_errors=True)
        result = download(home)
        assert result.exit_code == 0, result.output
        assert meshes <= final_files(home).keys()
        assert_all_true(home, local)


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_an_unknown_certificate_names_the_variable_that_fixes_it(home, hosts, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    with closing(Server(hosts.files, tls=tls)) as server:
        monkeypatch.setenv("SCAN2CAD_URL", f"https://127.0.0.1:{server.server_port}{SCAN2CAD}")
        assert "REQUESTS_CA_BUNDLE" in download(home, "scan2cad").output
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
        assert download(home, "scan2cad").exit_code == 0
