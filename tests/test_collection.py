"""A test that is never collected cannot fail, so a run of the whole suite checks that none is left out."""

import re
import subprocess

import pytest

RUN_SEPARATELY = {"tests/parity/parity_minkowski.py"}  # by `make parity`


def test_every_file_with_tests_is_collected(request):
    config, root = request.config, request.config.rootpath
    if config.args_source == config.ArgsSource.ARGS or config.option.keyword or config.getoption("lf", False):
        pytest.skip("only some tests were asked for")
    listed = subprocess.run(["git", "ls-files", "*.py"], cwd=root, capture_output=True, text=True).stdout.splitlines()
    files = {*filter(lambda file: file.exists(), map(root.joinpath, listed)), *root.glob("tests/**/*.py")}
    with_tests = {file for file in files if re.search(rb"(?m)^(def test_|class Test[A-Z])", file.read_bytes())}
    uncollected = with_tests - {item.path for item in request.session.items}
    assert {file.relative_to(root).as_posix() for file in uncollected} <= RUN_SEPARATELY
