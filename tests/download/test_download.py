"""What is fetched, when, and with whose leave."""

import json
import logging
import shutil
import traceback

import pytest

from scan2part_core import open_dataset
from scan2part_core.base.errors import InputErrors, Scan2PartError
from scan2part_core.sources.download import fetch_for_build
from scan2part_core.stages.build import Build
from scan2part_pipelines.deployment import definitions_for
from scan2part_pipelines.launch import launch
from tests import tiny
from tests.download.hosts import BALLAST_BYTES, INDEX, LINK, PARTNET, SHAPENET, TOKEN
from tests.download.running import assert_all_true, download, final_files
from tests.pipelines.commands import run
from tests.sources import zips
from tests.tiny import SOURCES


def assert_keeps_secrets(home, *texts):
    for name, data in [*zips.tree(home.path).items(), *((text, text.encode()) for text in texts)]:
        assert TOKEN.encode() not in data and LINK.encode() not in data, name


def test_a_build_from_nothing_equals_the_local_one(home, hosts, local, caplog):
    caplog.set_level(logging.DEBUG)
    outcome = launch(home, "build")
    assert not outcome.errors
    assert open_dataset(home).version == local.version
    assert outcome.build.result("scannet").fetched.files == 4 * len(tiny.SCENES)
    assert sum(request.sent for request in hosts.cdn.requests) < BALLAST_BYTES / 5
    assert_all_true(home, local)
    assert_keeps_secrets(home, caplog.text)

    assert hosts.cdn.requests and not any("Authorization" in request.headers for request in hosts.cdn.requests)
    assert all(("Authorization" in sent.headers) == ("/datasets/" in sent.path) for sent in hosts.front.requests)


def test_a_failed_download_leaves_no_credential_in_the_run(home, hosts):
    hosts.front.misbehave("scene0001", "drop", times=99)
    errors = launch(home, "build").errors
    assert "$SCANNET_URL/v2/scans/scene0001_00" in errors[0] and "8 attempts failed" in errors[0]
    assert_keeps_secrets(home, *errors)


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("SCAN2CAD_URL", "{url}/" + LINK + "/scan2cad"),
        ("SCAN2CAD_URL", "http://127.0.0.1:port/" + LINK),
        ("SCAN2CAD_URL", LINK),
        ("HF_TOKEN", f"{TOKEN}\nmore"),
    ],
)
def test_no_exception_in_the_chain_holds_a_credential(home, hosts, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value.format(url=hosts.front.url))
    hosts.front.misbehave("scan2cad", "drop", times=99 * (variable != "HF_TOKEN"))
    build = Build(home)
    with pytest.raises(Scan2PartError, match=variable) as caught:
        for source in ("scan2cad", "partnet"):
            fetch_for_build(build.sources, source, attended=True)
    error = caught.value
    while error:
        assert_keeps_secrets(home, *traceback.format_exception_only(error))
        error = error.__cause__ or error.__context__


def test_only_the_chosen_scans_and_their_shapes_are_fetched(home, hosts, local):
    records = json.loads(tiny.annotations_file(local.root).read_text())
    del records[2]["aligned_models"][1]
    hosts.files[f"/{LINK}/scan2cad"] = zips.whole({"full_annotations.json": json.dumps(records)})
    home.update("sources", scenes=["scene0001_00"])
    assert download(home).exit_code == 0
    assert set(final_files(home)) == {
        "scan2cad/scan2cad.zip",
        "scannet/scans/scene0001_00/scene0001_00_vh_clean_2.ply",
        "scannet/scans/scene0001_00/scene0001_00_vh_clean_2.labels.ply",
        "scannet/scans/scene0001_00/scene0001_00_vh_clean_2.0.010000.segs.json",
        "scannet/scans/scene0001_00/scene0001_00.aggregation.json",
        "shapenet/03001627/c0ffee/models/model_normalized.obj",
        "partnet/all_valid_anno_info.txt",
        "partnet/data_v0/101/result_after_merging.json",
        *(f"partnet/data_v0/101/objs/new-{number}.obj" for number in range(8)),
    }
    assert not hosts.cdn.asked(tiny.TABLE.synset)
    assert len([request for request in hosts.cdn.asked("z01") if request.sent > 1]) == 1  # nine members at once

    hosts.front.requests.clear()
    again = download(home, *SOURCES, "--json")
    assert [row["files"] for row in json.loads(again.stdout).values()] == [0] * 4
    assert not hosts.front.requests


def test_whole_sources_are_not_written_to(home, hosts, local):
    shutil.copytree(local.root, home.path / "sources")
    assert download(home).exit_code == 0
    assert zips.tree(home.path / "sources") == zips.tree(local.root)
    assert not hosts.front.requests


def test_a_mirror_without_instances_serves_too(home, hosts):
    for path in [path for path in hosts.files if path.endswith(("segs.json", "aggregation.json"))]:
        del hosts.files[path]
    assert download(home).exit_code == 0
    assert len(tiny.build(home)[1].scenes) == len(tiny.SCENES)


def test_a_shape_that_was_published_without_some_meshes_is_built_and_reported(home, hosts, local):
    shapes = zips.tree(local.root / "partnet/data_v0", "data_v0/")
    del shapes["data_v0/202/objs/new-1.obj"]
    hosts.files[f"{PARTNET}/data_v0_chunk.zip"] = zips.whole(shapes)
    assert download(home).exit_code == 0
    assert "shape 202 (lacks 1)" in run(home, "build").stdout
    assert len(open_dataset(home).parts.query("anno_id == '202'")) == 4 * len(tiny.SCENES)


def test_the_users_files_are_never_replaced(home, local):
    root = home.path / "sources"
    own = [tiny.mesh_file(root, "scene0001_00"), root / "partnet/data_v0/101/objs/new-3.obj"]
    for path in own:
        tiny.write(path, "mine")
    assert download(home).exit_code == 0
    assert [path.read_text() for path in own] == ["mine", "mine"]
    assert (root / "partnet/data_v0/101/objs/new-4.obj").exists()


def test_some_loose_shapes_do_not_stand_for_the_index(home, local):
    shutil.copytree(local.root / "partnet/data_v0/101", home.path / "sources/partnet/data_v0/101")
    assert download(home).exit_code == 0
    assert tiny.build(home)[1].version == local.version


def test_without_the_index_the_meta_files_serve(home, hosts, local):
    del hosts.files[INDEX]
    assert download(home).exit_code == 0
    assert tiny.build(home)[1].version == local.version


def test_terms_are_accepted_one_source_at_a_time(home, hosts):
    home.update("download", accepted_terms=[])
    refused = download(home, "scan2cad")
    assert refused.exit_code == 1 and "terms are not accepted" in refused.output
    assert not hosts.front.requests
    assert download(home, "Scan2CAD", "--accept-terms").exit_code == 0
    assert home.settings().download.accepted_terms == ["scan2cad"]
    assert "terms are not accepted" in download(home, "scannet").output
    assert len(hosts.front.requests) == 1


def test_a_source_names_those_that_it_needs_first(home, hosts):
    output = download(home, "shapenet").output
    assert "should hold Scan2CAD" in output and "should hold PartNet" in output and "ScanNet" not in output
    assert not hosts.front.requests


@pytest.mark.parametrize("lack", ["terms", "credentials", "a person"])
def test_without_leave_every_absent_source_is_explained_once(home, hosts, monkeypatch, lack):
    if lack == "terms":
        home.update("download", accepted_terms=[])
    if lack == "credentials":
        for variable in ("HF_TOKEN", "SCANNET_URL", "SCAN2CAD_URL"):
            monkeypatch.delenv(variable)
    build = Build(home)
    with pytest.raises(InputErrors) as caught:
        fetch_for_build(build.sources, "scan2cad", attended=lack != "a person")
    assert [fault.file for fault in caught.value.faults] == [str(home.path / "sources" / name) for name in SOURCES]
    assert all("https://" in fault.fix and "--accept-terms" in fault.fix for fault in caught.value.faults)
    assert not hosts.front.requests and not (home.path / "sources").exists()


def test_a_scheduled_run_downloads_nothing(home, hosts, local):
    shutil.copytree(local.root, home.path / "sources")
    tiny.mesh_file(home.path / "sources", "scene0001_00").unlink()
    job = definitions_for(home).resolve_job_def("build")
    assert not job.execute_in_process(tags={"dagster/schedule_name": "nightly"}, raise_on_error=False).success
    assert not hosts.front.requests
    assert job.execute_in_process().success
    assert len(hosts.front.requests) == 1


def test_members_cannot_leave_their_folder(home, hosts, local, tmp_path):
    climbers = [
        "data_v0/101/objs/../../../../../../out.obj",
        "data_v0/101/objs/..\\..\\..\\..\\..\\out.obj",
        "../101/objs/out.obj",
        "data_v0/101/objs/C:out.obj",
        f"{tmp_path}/out.obj",
    ]
    members = dict.fromkeys(climbers, b"v 0 0 0\n") | zips.tree(local.root / "partnet/data_v0", "data_v0/")
    hosts.files[f"{PARTNET}/data_v0_chunk.zip"] = zips.whole(members)
    assert download(home).exit_code == 0
    assert not list(tmp_path.rglob("*out.obj"))
    assert_all_true(home, local)


def test_what_the_servers_lack_stops_nothing_else(home, hosts):
    del hosts.files[f"/{LINK}/scannet/v2/scans/scene0002_00/scene0002_00_vh_clean_2.ply"]
    del hosts.files[f"{SHAPENET}/{tiny.TABLE.synset}.zip"]
    hosts.files[f"{SHAPENET}/{tiny.CHAIR.synset}.zip"] = zips.whole({"README": b"moved"})
    result = download(home)
    assert result.exit_code == 1
    assert result.output.count("cause:") == 3 and result.output.count("HTTP 404") == 2
    assert sum(name.endswith(".ply") for name in final_files(home)) == 2 * len(tiny.SCENES) - 1
