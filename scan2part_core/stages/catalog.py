"""The join of the four sources: which model stands in which scan, and its annotation."""

from dataclasses import dataclass
from typing import NamedTuple

from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import InputError
from scan2part_core.stages.sources import Sources

LABELLED, NO_ANNOTATION, EXCLUDED, REJECTED = "labelled", "no annotation", "excluded", "rejected"


class CatalogObject(NamedTuple):
    scene: str
    object: int
    synset: str
    model_id: str
    anno_id: str | None
    category: str | None
    status: str


@dataclass(frozen=True)
class Catalog:
    objects: dict[str, list[CatalogObject]]  # by scan, for every scan whose record is sound
    digests: dict[str, dict[str, str]]  # by source, then by scan or model; only of what is sound
    faults: list[InputError]
    key: str


def join(sources: Sources) -> Catalog:
    excluded, objects = set(sources.settings.exclude), {}
    for scene, record in sources.records.items.items():
        objects[scene] = rows = list[CatalogObject]()
        for number, placed in enumerate(record.objects):
            known = scene, number, placed.synset, placed.model_id
            if annotation := sources.annotations.get(placed.model_id):
                rows.append(CatalogObject(*known, annotation.anno_id, annotation.category, LABELLED))
            else:
                rows.append(
                    CatalogObject(*known, None, None, EXCLUDED if placed.model_id in excluded else NO_ANNOTATION)
                )
    digests = {source: sources.digests(source) for source in sources.names}
    faults = [fault for source in sources.names for fault in sources.faults(source)]
    return Catalog(objects, digests, faults, digest_values(digests, objects))
