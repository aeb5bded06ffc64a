"""Writes the fixture of the current format: `python -m tests.stored.write_format`. Run it once, at a release."""

import json
import tempfile
import zipfile
from pathlib import Path
from unittest.mock import patch

from scan2part_core.store.artifacts import FORMAT
from scan2part_core.store.versions import Versions
from scan2part_training.experiment import fitting
from scan2part_training.loop.checkpoint import save_tensors
from scan2part_training.runs import evaluate, train
from tests import tiny
from tests.stored.test_formats import contents

_LEFT_OUT = {"sources", ".cache", ".lock", "checkpoint.safetensors"}


def _save_rounded(file, tensors):
    """Rounded weights compress well. Batch-norm statistics are small, and stay as they are."""
    save_tensors(file, {name: (one * 32).round() / 32 if one.ndim > 1 else one for name, one in tensors.items()})


def write(archive):
    with (
        tempfile.TemporaryDirectory() as folder,
        patch("socket.gethostname", lambda: "host"),
        patch.object(fitting, "save_tensors", _save_rounded),
    ):
        home = tiny.make_home(folder, ["scene0001_00", "scene0002_00", "scene0003_00"])
        home.update("voxels", sizes_cm=[5])
        home.update("experiments", "net", preset="demo", epochs=12)
        dataset = tiny.build(home)[1]
        Versions(home.store()).tag(dataset.version, "first")
        train(home, "net")
        tiny.write(home.path / "expected.json", json.dumps(contents(dataset) | {"miou": evaluate(home, "net").miou}))
        with zipfile.ZipFile(archive, "x", zipfile.ZIP_DEFLATED, compresslevel=9) as packed:  # never over an old one
            for file in sorted(home.path.rglob("*")):
                if file.is_file() and _LEFT_OUT.isdisjoint((name := file.relative_to(home.path)).parts):
                    packed.write(file, name)


if __name__ == "__main__":
    write(Path(__file__).with_name(f"format-{FORMAT}.zip"))
