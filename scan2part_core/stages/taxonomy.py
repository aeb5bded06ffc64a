"""The classes at each level."""

from scan2part_core.base.checks import check
from scan2part_core.base.digest import digest_values
from scan2part_core.config.settings import TaxonomySettings
from scan2part_core.labels.paper_classes import paper_taxonomy
from scan2part_core.labels.taxonomy import Taxonomy, node_counts, prune_taxonomy
from scan2part_core.stages.occurrences import Occurrences
from scan2part_core.stages.shape_alignments import Shapes
from scan2part_core.stages.stage import Context, stage


@check(
    "No category has enough voxels, so every label would be -1. Lower [taxonomy] threshold.",
    blocks=lambda taxonomy, occurrences: bool(occurrences.table.frame.voxels.any()),
)
def classes_kept(taxonomy: Taxonomy, occurrences: Occurrences, taxonomy_settings: TaxonomySettings) -> list[str]:
    """The threshold leaves a class. Scans that have no labelled voxel at all are not blocked."""
    if taxonomy.classes(1):
        return []
    largest = max(node_counts(occurrences.voxels_by_path()).values(), default=0)
    return [f"threshold {taxonomy_settings.threshold}, where the largest category has {largest:,} voxels"]


@check(
    "The paper's classes use the names in PartNet's result.json, which these annotations lack. "
    "Their merged names stand in, so classes such as Table/desk miss them."
)
def original_names_present(taxonomy: Taxonomy, shape_alignments: Shapes) -> list[str]:
    """The paper's classes, if chosen, find the names that they use."""
    shapes = shape_alignments.records if taxonomy.column == "original_path" else {}
    return [anno_id for anno_id, record in shapes.items() if not record.meta["has_original_tree"]]


@stage(key=lambda taxonomy: digest_values(taxonomy.to_json()), checks=[classes_kept, original_names_present])
def taxonomy(context: Context, occurrences: Occurrences, taxonomy_settings: TaxonomySettings) -> Taxonomy:
    """The classes at each level: the part tree, less nodes with too few voxels and nodes with an only child."""
    if taxonomy_settings.preset == "paper":
        return paper_taxonomy(occurrences.table.frame.original_path.unique())
    return prune_taxonomy(occurrences.voxels_by_path(), taxonomy_settings.threshold)
