import os
import shutil
import socket
import subprocess

import pytest
import s3fs

from tests.pipelines.commands import eventually, free_port

KEY, SECRET = "scan2part", "only-for-this-test"


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    """A bucket on a real S3 server: MinIO, on the loopback address."""
    if not (minio := shutil.which("minio")):
        pytest.skip("there is no minio on PATH; conda-forge has it as minio-server")
    port = free_port()
    own = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    command = [
        minio,
        "server",
        "--quiet",
        "--address",
        f"127.0.0.1:{port}",
        "--certs-dir",
        tmp_path / "certs",
        tmp_path / "s3",
    ]
    client = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", "AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
    for name, value in (client | {"AWS_EC2_METADATA_DISABLED": "true", "NO_PROXY": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, env=os.environ | own) as server:
        try:
            eventually(listening, 60)
            s3fs.S3FileSystem.clear_instance_cache()
            s3fs.S3FileSystem().mkdir("bucket")
            yield "s3://bucket"
        finally:
            server.kill()
            s3fs.S3FileSystem.clear_instance_cache()
