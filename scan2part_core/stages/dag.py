"""Every stage of a build, each after its inputs."""

from dataclasses import replace

from scan2part_core.sources.registry import SOURCES
from scan2part_core.stages.catalog import catalog
from scan2part_core.stages.dataset import dataset
from scan2part_core.stages.library import library
from scan2part_core.stages.occurrences import occurrences
from scan2part_core.stages.part_transforms import part_transforms
from scan2part_core.stages.retrieval import retrieval
from scan2part_core.stages.settings import SETTINGS_STAGES
from scan2part_core.stages.shape_alignments import shape_alignments
from scan2part_core.stages.sources import source_stage
from scan2part_core.stages.split import split
from scan2part_core.stages.stage import Stage
from scan2part_core.stages.taxonomy import taxonomy
from scan2part_core.stages.voxels import voxels

STAGES: list[Stage] = [
    shape_alignments,
    library,
    retrieval,
    part_transforms,
    voxels,
    occurrences,
    taxonomy,
    split,
]
"""Those between the catalog and the published version."""


def build_stages() -> dict[str, Stage]:
    """The catalog joins every source, and the version waits for every stage that no other one reads."""
    sources = [source_stage(kind, SOURCES) for kind in SOURCES]
    joined = replace(catalog, inputs=(*(source.name for source in sources), *catalog.inputs))
    stages = [*SETTINGS_STAGES.values(), *sources, joined, *STAGES]
    read = {name for one in (*stages, dataset) for name in one.inputs}
    stages.append(replace(dataset, inputs=(*dataset.inputs, *(one.name for one in stages if one.name not in read))))
    return {one.name: one for one in stages}
