"""Scan2CAD as a placement source."""

from collections.abc import Iterator
from functools import cached_property

from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import InputError
from scan2part_core.io.files import Pinned, SourceFile, fetch_again
from scan2part_core.sources.access import how_to_get
from scan2part_core.sources.base import Found, find_each
from scan2part_core.sources.protocols import Placement, PlacementSource, ScanSource, chosen_scenes
from scan2part_core.sources.scan2cad import annotations
from scan2part_core.sources.shapenet.source import ShapeNet


class Scan2Cad(PlacementSource):
    """Scan2CAD's record of each chosen scan: which ShapeNet models stand in it, and where."""

    name = "scan2cad"

    @property
    def in_use(self) -> bool:
        """ScanNet needs it, unless retrieval stands in. A home with no scans at all is told to get the two."""
        scan_sources = (source for source in self.sources.all.values() if isinstance(source, ScanSource))
        requested = [source.name for source in scan_sources if source.requested]
        needed = "scannet" in requested and not self.settings.placement.retrieve_missing
        return self.requested or needed or not requested

    @cached_property
    def file(self) -> SourceFile:
        if not (file := annotations.find(self.folder) or annotations.find_zipped(self.folder, self.cache)):
            self.require()
            raise how_to_get(self.name, self.folder, f"{annotations.ANNOTATIONS} is missing from it")
        return file

    @cached_property
    def entries(self) -> dict[str, dict]:
        """All that Scan2CAD annotates, chosen or not."""
        return self.cache.parsed(self.name, self.file, annotations.parse_annotations, fetch_again())

    @cached_property
    def records(self) -> Found[annotations.ScanRecord]:
        scenes = [scene for scene in chosen_scenes(self.sources) if scene in self.entries]
        return find_each(scenes, lambda scene: annotations.read_record(self.file, scene, self.entries[scene]))

    @cached_property
    def placements(self) -> dict[str, list[Placement]]:
        return {
            scene: [
                Placement(number, self.name, pose, placed.model_id, placed.synset)
                for number, (placed, pose) in enumerate(zip(record.objects, record.scan_from_shapenet(), strict=True))
            ]
            for scene, record in self.records.items.items()
        }

    @property
    def unsound_scenes(self) -> list[str]:
        return [
            scene for scene in chosen_scenes(self.sources) if scene in self.entries and scene not in self.placements
        ]

    def model_mesh(self, model_id: str) -> Pinned | None:
        return self.sources.get(ShapeNet).mesh(model_id)

    @property
    def simulated(self) -> bool:
        return any(record.simulated for record in self.records.items.values())

    @property
    def known_ids(self) -> Iterator[str]:
        for entry in self.entries.values():
            if isinstance(models := entry.get("aligned_models"), list):
                yield from (str(model.get("id_cad")).lower() for model in models if isinstance(model, dict))

    @cached_property
    def digests(self) -> dict[str, str]:
        return {
            scene: digest_values(
                record.world_from_scan,
                [(placed.synset, placed.model_id, placed.world_from_shapenet) for placed in record.objects],
            )
            for scene, record in self.records.items.items()
        }

    @property
    def faults(self) -> list[InputError]:
        return self.records.faults

    def fingerprint(self) -> str:
        return digest_values(self.digests, [str(fault) for fault in self.faults], self.simulated)
