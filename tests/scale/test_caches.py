"""A damaged cache costs only time."""

import re
import shutil

from scan2part_pipelines.outline import Outline
from tests.pipelines.commands import answer


def cached(home):
    return {file: file.read_bytes() for file in sorted(home.cache.rglob("*")) if file.is_file()}


def test_no_damage_to_any_cache_file_changes_a_build(home):
    home.update("voxels", sizes_cm=[5])
    version, outline = answer(home, "build")["version"], Outline.last_valid(home)
    intact = cached(home)
    assert {"scan2cad.json", "digests-scannet.json", "outline.json"} <= {file.name for file in intact}

    def flip_digits(data):
        """Each number stays valid JSON, and a PNG keeps its first and last bytes."""
        return re.sub(rb'(?<=[\[ ])0(?=\.)|(?<=[0-9a-f]{31})[0-9a-f](?=")|(?<=IDAT).|(?<=voxels_)5', b"1", data)

    for damage in flip_digits, lambda data: data[: len(data) // 2], lambda data: intact[home.cache / "scan2cad.json"]:
        for file, data in intact.items():
            file.write_bytes(damage(data))
        assert cached(home) != intact
        settings = home.settings_bytes()
        home.settings_file.write_text("[")
        assert Outline.last_valid(home).stage_assets["voxels"] == ["voxels_5cm", "voxels_2cm"]  # the defaults
        home.settings_file.write_bytes(settings)
        assert (answer(home, "build")["version"], Outline.last_valid(home)) == (version, outline)
        assert cached(home) == intact

    shutil.rmtree(home.cache)
    home.cache.write_text("a file in the way")
    assert answer(home, "build")["version"] == version
