"""docs/tutorial.md, command by command."""

import json
import re
import shlex

from click.testing import CliRunner

from scan2part_core import open_dataset
from scan2part_pipelines.cli import main
from tests import tiny
from tests.retrieval import rooms
from tests.test_docs import ROOT


def test_the_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rooms.add_shapes(tmp_path / "sources", tiny.CHAIR, tiny.TABLE)
    for number, scene in enumerate(["lab", "office", "kitchen"]):
        room = rooms.make_room([(tiny.CHAIR, -1, 0, 100 * number), (tiny.TABLE, 0.6, 0, 20 * number)])
        rooms.write_room(tmp_path / "sources", scene, room)

    for language, block in re.findall(r"(?ms)^```(sh|toml)\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text("utf-8")):
        if language == "toml":
            with (tmp_path / "scan2part.toml").open("a") as settings:
                settings.write(f"\n{block}".replace('preset = "demo"', 'preset = "demo"\nepochs = 1'))
            continue
        for line in block.splitlines():
            result = CliRunner().invoke(main, shlex.split(line, comments=True)[1:], catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"

    packed = open_dataset(tmp_path / "handover", "v1")
    assert packed.objects.query("scene == 'lab'").status.tolist() == ["labelled", "dropped"]
    assert sorted(packed.scenes.split) == ["test", "train", "val"]
    assert "objects" in json.loads((tmp_path / "office.json").read_text())
