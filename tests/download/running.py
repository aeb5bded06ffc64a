"""Runs `scan2part download` in this process."""

from click.testing import CliRunner

from scan2part_pipelines.cli import main
from tests.sources.zips import tree
from tests.tiny import SOURCES


def download(home, *arguments):
    """All sources, unless some are named."""
    return CliRunner().invoke(
        main, ["download", *(arguments or SOURCES), "--home", str(home.path)], catch_exceptions=False
    )


def final_files(home):
    """What has a final name among the sources."""
    return {name: data for name, data in tree(home.path / "sources").items() if "/." not in name}


def assert_all_true(home, local):
    """No file has other bytes than its original."""
    originals = tree(local.root)
    for name, data in final_files(home).items():
        assert name == "scan2cad/scan2cad.zip" or data == originals[name], name
