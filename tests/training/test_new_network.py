"""The network that docs/extending.md adds."""

import ast
import shutil
from pathlib import Path

import pytest

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.config.home import Home
from scan2part_training import networks
from scan2part_training.runs import evaluate, train
from tests.test_docs import blocks

PAGE = Path(__file__).parents[2] / "docs/extending.md"


def test_one_file_and_one_line_add_a_network_that_learns(modelled, tmp_path, monkeypatch):
    home = Home.at(shutil.copytree(modelled.path, tmp_path / "home"))
    home.update("experiments", "room", network="shallow", epochs=20)
    with pytest.raises(Scan2PartError, match="one of res16unet34c"):
        train(home, "room")

    [source] = [code for code in blocks(PAGE, "python") if "(Backbone)" in code]
    [line] = [code for code in blocks(PAGE, "text") if "Shallow" in code]
    (tmp_path / "shallow.py").write_text(source)
    monkeypatch.setattr(networks, "__path__", [*networks.__path__, str(tmp_path)])
    monkeypatch.setitem(networks.NETWORKS, *ast.literal_eval(f"{{{line}}}").popitem())
    train(home, "room")
    scores = evaluate(home, "room")
    assert scores.miou["1"] > scores.baseline_miou["1"]
