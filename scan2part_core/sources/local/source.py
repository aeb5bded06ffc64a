"""The folder `local/` as a scan source, and as the placement source of the shapes that users place in its scans."""

from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from scan2part_core.base.checks import check
from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import InputError
from scan2part_core.base.executor import Executor
from scan2part_core.base.ids import folded, room_of
from scan2part_core.geometry.scan import Box, MarkedObject
from scan2part_core.io.files import Pinned
from scan2part_core.sources.base import Files, Found, find_each
from scan2part_core.sources.local.description import Description, read_description
from scan2part_core.sources.local.layout import SCAN, Listing, list_folder
from scan2part_core.sources.local.reading import LocalScan, fix_of
from scan2part_core.sources.protocols import Placement, PlacementSource, ScanRef, ScanSource

_SCANS_PER_TASK = 16


class Local(ScanSource, PlacementSource):
    """Your own scans, each with what its ID.json says of it."""

    name = "local"

    @cached_property
    def listing(self) -> Listing:
        self.require()
        return list_folder(self.folder)

    def list_scenes(self) -> Collection[str]:
        return {*self.listing.scans, *self.listing.faults}

    @cached_property
    def descriptions(self) -> Found[Description]:
        def describe(scene: str) -> Description:
            if scene in self.listing.faults:
                raise self.listing.faults[scene]
            return read_description(file) if (file := self.listing.descriptions.get(scene)) else Description()

        return find_each(self.scenes, describe)

    @cached_property
    def rooms(self) -> dict[str, str]:
        """Names that differ only in letter case are one room."""
        spellings: dict[str, str] = {}
        named = (
            (scene, description.room or self.listing.folders.get(scene) or room_of(scene))
            for scene, description in self.descriptions.items.items()
        )
        return {scene: spellings.setdefault(folded(room), room) for scene, room in named}

    def locate(self) -> Found[Files]:
        return Found({scene: {**self.listing.scans[scene]} for scene in self.rooms}, self.descriptions.faults)

    def extra_content(self, owner: str) -> object:
        return self.descriptions.items[owner].model_dump(exclude={"room"}, exclude_defaults=True)

    def fix_for(self, owner: str) -> str:
        return fix_of(owner)

    def fingerprint(self) -> str:
        return digest_values(super().fingerprint(), self.rooms, self.listing.unused)

    @cached_property
    def summaries(self) -> Found[dict[str, Any]]:
        return self._summarize(self.pinned.items)

    @property
    def faults(self) -> list[InputError]:
        return self.pinned.faults + self.summaries.faults

    def scan(self, scene: str, files: dict[str, Pinned]) -> ScanRef:
        scan, has_labels = self._scan(scene), self.summaries.items.get(scene, {}).get("has_labels", False)
        return ScanRef(
            self.rooms[scene], files[SCAN].file.name, scan.read, has_labels, marked=self.marked.get(scene, ())
        )

    @property
    def marks_objects(self) -> bool:
        return True

    @cached_property
    def marked(self) -> dict[str, list[MarkedObject]]:
        return {
            scene: [MarkedObject(**one | {"box": one["box"] and Box(*one["box"])}) for one in summary["marked"]]
            for scene, summary in self.summaries.items.items()
        }

    @cached_property
    def placements(self) -> dict[str, list[Placement]]:
        """The sensor asks for these too, so only a scan in which a shape is placed is read."""
        described = self.descriptions.items.items()
        scenes = [scene for scene, description in described if any(one.shape for one in description.objects)]
        summaries = self._summarize(scene for scene in scenes if scene in self.pinned.items).items if scenes else {}
        return {
            scene: [
                Placement(
                    number,
                    "user",
                    summary["scan_from_file"] @ np.reshape(one.scan_from_partnet, (4, 4)),
                    anno_id=one.shape,
                    instance=one.instance or -1,
                    entry="" if one.instance else digest_values(one.shape, one.scan_from_partnet),
                )
                for number, one in self._scan(scene).numbered(summary["last_instance"])
                if one.scan_from_partnet
            ]
            for scene, summary in summaries.items()
        }

    @property
    def unsound_scenes(self) -> list[str]:
        return [scene for scene in self.scenes if scene not in self.summaries.items]

    @check("These files are no part of the dataset. If one should be, rename or move it as docs/scans.md shows.")
    def local_files_used(self) -> list[str]:
        """Every file in local/ is a scan, or belongs to one."""
        return self.listing.unused

    @check("This was assumed or repaired in these scans. If an axis or a unit is wrong, state up or unit_m in ID.json.")
    def local_scans_as_saved(self) -> list[str]:
        """The local scans are upright, in metres and sound, just as they were saved."""
        return [f"{scene} ({'; '.join(one['notes'])})" for scene, one in self.summaries.items.items() if one["notes"]]

    def _scan(self, scene: str) -> LocalScan:
        return LocalScan(scene, self.pinned.items[scene], self.descriptions.items[scene])

    def _summarize(self, scenes: Iterable[str]) -> Found[dict[str, Any]]:
        """A scan is read only if it has changed. So is a bad one, which is reported again from the cache."""
        scans = {digest_values(self.digests[s], self.listing.scans[s][SCAN].stamp, s): self._scan(s) for s in scenes}

        def learn(keys: set[str]) -> dict[str, Any]:
            with Executor(self.settings.compute.workers, self.cache.progress) as executor:
                tasks = [scans[key] for key in sorted(keys)]
                outcomes = executor.map("Reading local scans", LocalScan.summarize, tasks, batch=_SCANS_PER_TASK)
            as_json = ({"fault": one.args} if isinstance(one, InputError) else one for one in outcomes)
            return dict(zip(sorted(keys), as_json, strict=True))

        found = self.cache.remember_each(self.name, digest_values(self.revision, str(self.folder)), scans, learn)
        return Found(
            {scans[key].scene: one for key, one in found.items() if "fault" not in one},
            [InputError(*one["fault"]) for one in found.values() if "fault" in one],
        )
