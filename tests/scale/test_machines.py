"""Containers, shared folders, old locales and network disks."""

import errno
import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

import dagster as dg
import pytest

import scan2part_core
from scan2part_assets.runs import fail_killed_runs
from scan2part_core.base.executor import Executor
from scan2part_pipelines.instance import open_instance
from tests import tiny
from tests.pipelines.commands import SCAN2PART, eventually, run

GROUP, COLLEAGUE = 61000, 61001


def unprivileged(command, *options, **environment):
    """Run a command that obeys file permissions, even if the tests run as root."""
    if os.geteuid() == 0:
        prefix = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", *options]
        if not shutil.which("setpriv") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
            pytest.skip("root's privileges cannot be dropped here")
        command = [*prefix, *command]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "NUMBA_", "MPL"))}
    return subprocess.run(command, env=inherited | environment, capture_output=True, text=True, umask=0o002)


def test_kernels_are_compiled_and_cached_when_the_install_and_home_are_read_only(tmp_path):
    image, package = tmp_path / "image", Path(scan2part_core.__file__).parent
    shutil.copytree(package, image / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in image, *image.rglob("*/"):
        folder.chmod(0o555)
    triangle = b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"
    code = f"from scan2part_core.io.obj import parse_obj; print(len(parse_obj({triangle}).faces))"
    places = {"HOME": str(image), "PYTHONPATH": str(image), "TMPDIR": str(tmp_path)}
    done = unprivileged([sys.executable, "-P", "-c", code], **places)
    assert (done.stdout, done.stderr) == ("1\n", "")
    assert any(tmp_path.glob("scan2part-*/**/*.nbi"))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files to another user")
def test_a_second_member_of_the_group_builds_in_the_same_home(tmp_path):
    umask = os.umask(0o002)
    try:
        run(home := tiny.make_home(tmp_path / "home", tiny.SCENES[2:]), "build")
        home.update("taxonomy", threshold=60)
    finally:
        os.umask(umask)
    for file in home.path, *home.path.rglob("*"):
        os.chown(file, COLLEAGUE, GROUP)
    build = [*SCAN2PART, "build", "--home", home.path]
    done = unprivileged(build, f"--groups={GROUP}")
    assert done.returncode == 0 and "is published" in done.stdout, done.stderr

    (home.path / ".dagster/history/runs.db").chmod(0o644)  # as the first release left it
    done = unprivileged(build, f"--groups={GROUP}")
    assert "chmod -R g+w" in done.stderr and "Traceback" not in done.stderr


def test_a_name_that_the_output_encoding_lacks_is_escaped(tmp_path):
    environment = os.environ | {"PYTHONIOENCODING": "latin-1"}
    done = subprocess.run([*SCAN2PART, "init", "--home", tmp_path / "grün 部屋"], env=environment, capture_output=True)
    assert done.returncode == 0 and rb"\u90e8" in done.stdout and "grün".encode("latin-1") in done.stdout


def test_paths_in_the_settings_are_found_under_a_latin_1_locale(tmp_path):
    make_locale = ["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "latin"]
    if not shutil.which("localedef") or subprocess.run(make_locale, capture_output=True).returncode:
        pytest.skip("no Latin-1 locale can be made here")
    home = tiny.make_home(tmp_path / "grün", tiny.SCENES[2:])
    (home.path / "sources").rename(home.path / "Räume")
    home.update("sources", root="Räume")
    home.update("store", url="部屋")
    version = tiny.build(home)[1].version
    environment = os.environ | {"LOCPATH": str(tmp_path), "LC_ALL": "latin", "PYTHONUTF8": "0"}
    done = subprocess.run([*SCAN2PART, "build", "--home", home.path], env=environment, capture_output=True)
    assert f"{version} is up to date".encode() in done.stdout, done.stderr


def test_a_folder_named_in_latin_1_holds_weights_but_cannot_go_into_the_settings(home, tmp_path):
    import torch

    from scan2part_training.loop.checkpoint import load_tensors, save_tensors

    folder = tmp_path / os.fsdecode(b"gr\xfcn")
    save_tensors(folder / "weights.safetensors", {"bias": torch.ones(2)}, "notes")
    tensors, notes = load_tensors(folder / "weights.safetensors")
    assert (tensors["bias"].tolist(), notes) == ([1, 1], "notes")
    with pytest.raises(scan2part_core.Scan2PartError, match="not valid UTF-8"):
        home.update("sources", root=str(folder))


def test_where_locks_are_refused_the_advice_works(home, tmp_path, monkeypatch):
    def flock(descriptor, operation, real=fcntl.flock):
        if Path(f"/proc/self/fd/{descriptor}").resolve().is_relative_to(home.path):
            raise OSError(errno.ENOLCK, "No locks available")
        real(descriptor, operation)

    monkeypatch.setattr(fcntl, "flock", flock)
    advice = run(home, "build", status=1).stderr
    assert "[compute] instance" in advice and "[store] url" in advice
    home.update("compute", instance=str(tmp_path / "local/dagster"))
    assert "[store] url" in run(home, "build", status=1).stderr
    home.update("store", url=str(tmp_path / "local/store"))
    run(home, "build")


CLAIM_AND_WAIT = """
import pathlib, sys, dagster as dg
from scan2part_assets.runs import claim
from scan2part_pipelines.instance import open_instance
instance = open_instance(pathlib.Path(sys.argv[1]))
claim(instance, instance.add_run(dg.DagsterRun("build", status=dg.DagsterRunStatus.NOT_STARTED)))
print("claimed", flush=True)
sys.stdin.read()
"""


def test_a_run_in_another_container_with_our_hostname_fails_only_once_it_is_killed(tmp_path):
    container = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if not shutil.which("unshare") or subprocess.run([*container, "true"], capture_output=True).returncode:
        pytest.skip("no process namespace can be made here")

    def status():
        fail_killed_runs(instance)
        return instance.get_runs()[0].status

    command = [*container, sys.executable, "-c", CLAIM_AND_WAIT, tmp_path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with open_instance(tmp_path) as instance, subprocess.Popen(command, **pipes) as other:
        assert other.stdout.readline() == b"claimed\n"
        assert status() == dg.DagsterRunStatus.NOT_STARTED
        other.kill()
        other.wait()
        eventually(lambda: status() == dg.DagsterRunStatus.FAILURE, 20)


def test_workers_and_threads_keep_to_a_cgroup_quota(home, tmp_path, monkeypatch):
    quota, real_open, real_exists = tiny.write(tmp_path / "cpu.max", "100000 100000\n"), open, os.path.exists

    def redirected(file):
        return quota if file == "/sys/fs/cgroup/cpu.max" else file

    monkeypatch.setattr("builtins.open", lambda file, *rest, **named: real_open(redirected(file), *rest, **named))
    monkeypatch.setattr(os.path, "exists", lambda file: real_exists(redirected(file)))
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(64)))
    monkeypatch.setattr(os, "environ", {key: value for key, value in os.environ.items() if key != "OMP_NUM_THREADS"})
    run(home, "versions")
    assert (Executor().workers, os.environ["OMP_NUM_THREADS"]) == (1, "1")
